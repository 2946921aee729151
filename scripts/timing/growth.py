"""`identify --whole` with more photos, with more species, and on Ray."""

from timing.clock import Cost, command, show
from timing.inputs import Inputs

_SPECIES = (100, 10, 5000)


def measure(inputs: Inputs) -> None:
    photos, results = inputs.field_photos(), inputs.scratch / "results.parquet"
    few, many = inputs.folder_of("few", photos), inputs.folder_of("many", 10 * photos)

    def identify(*arguments: object) -> Cost:
        return command("identify", *arguments, "--whole", "-o", results)

    show(f"{len(photos)} photos", small := identify(few))
    large = identify(many)
    memory = (large.gigabytes or 0) / (small.gigabytes or 1)
    show(
        f"{10 * len(photos)} photos", large, f"{large.seconds / small.seconds:.1f}× the time, {memory:.2f}× the memory"
    )
    on_ray = identify(many, "--ray", "local")
    show("the same, --ray local", Cost(on_ray.seconds), f"{large.seconds / on_ray.seconds:.2f}× the speed")

    models = {count: inputs.scratch / f"{count}.pestscout" for count in _SPECIES}
    for count, model in models.items():
        show(f"train on the traits of {count} species", command("train", inputs.species_table(count), "-o", model))
    costs = {count: identify(few, "-m", model) for count, model in models.items()}
    for count, cost in costs.items():
        show(
            f"{len(photos)} photos, {count} species", cost, f"{cost.seconds / costs[_SPECIES[0]].seconds:.2f}× the time"
        )
    show("report on the last results", command("report", results, "-o", inputs.scratch / "report.xlsx"))
