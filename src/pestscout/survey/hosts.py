"""What a photo's crop may be, and which species it leaves."""

from collections.abc import Collection
from itertools import compress

from pestscout.errors import PestscoutError
from pestscout.model import Model
from pestscout.narrowing import allowed_species, known_crops
from pestscout.survey.wording import Language


def crops_of(model: Model, language: Language) -> list[str]:
    """The model's hosts, and the crops in those that are groups."""
    hosts = {host for kind in model.namer.species for host in kind.hosts} - {"any", "all"}
    rows = {row["crop"]: row for row in known_crops()}

    def is_host(crop: str) -> bool:
        return crop in hosts or (crop in rows and is_host(rows[crop]["group"]))

    chinese = {crop: row["chinese_name"] for crop, row in rows.items() if language == "zh"}
    return sorted({chinese.get(crop) or crop for crop in filter(is_host, hosts | rows.keys())})


def species_on(model: Model, crop: str, watched: Collection[str]) -> list[str] | None:
    """None for all. A watched pest stays in, since one that has just arrived may sit on any plant."""
    if not crop:
        return None
    names = [kind.name for kind in model.namer.species]
    try:
        on_crop = set(compress(names, allowed_species(model.namer.species, None, crop)))
    except PestscoutError:  # A later model may list no hosts.
        return None
    return [name for name in names if name in on_crop or name in watched]
