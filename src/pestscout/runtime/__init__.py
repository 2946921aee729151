"""Running networks: their weights, back ends, threads and caches."""

import os
import sys

# Importing OpenVINO reports to its makers unless its telemetry package is missing, so make it look missing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
