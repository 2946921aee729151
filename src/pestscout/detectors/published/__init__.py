"""The detectors of the pest-detection paper: Faster R-CNN, RetinaNet and TOOD. docs/detectors.md describes them."""
