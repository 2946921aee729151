"""Pascal VOC: an XML file a photo."""

from pathlib import Path

from defusedxml import DefusedXmlException, ElementTree

from pestscout.errors import GuideError
from pestscout.formats.annotations.annotation import Annotation, check_box_count, coordinate, stated_size
from pestscout.formats.spelling import tidy
from pestscout.formats.text_files import read_text

MAX_MEGABYTES = 10


def read_voc(path: Path) -> Annotation | None:
    """None for XML of another kind."""
    text = read_text(path, MAX_MEGABYTES).strip()
    check_box_count(path, text.count("<object>"))
    try:
        root = ElementTree.fromstring(text)
    except DefusedXmlException as error:
        raise GuideError(path, "XML entities are not allowed; remove the DOCTYPE") from error
    except ElementTree.ParseError as error:
        raise GuideError(path, f"this is not well-formed XML: {error}") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation" and root.find("object") is None:
        return None
    labels, corners = [], []
    for number, item in enumerate(root.findall("object"), 1):
        labels.append(tidy(item.findtext("name", "")))
        if not labels[-1]:
            raise GuideError(path, f"object {number} has no <name>")
        edges = []
        for edge in ("xmin", "ymin", "xmax", "ymax"):
            written = tidy(item.findtext(f"bndbox/{edge}", ""))
            try:
                edges.append(coordinate(written))
            except ValueError as error:
                raise GuideError(path, f"object {number}: <{edge}> should be a number, not '{written}'") from error
        (xmin, xmax), (ymin, ymax) = sorted(edges[::2]), sorted(edges[1::2])
        # VOC numbers pixels from 1 and includes both ends.
        corners.append((xmin - 1, ymin - 1, xmax, ymax))
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    return Annotation(path, labels, corners, root.findtext("filename", ""), size)
