"""Drawn moths on leaves or bark, with their boxes."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from pestscout.demo.drawings import draw_moth
from pestscout.guide import Species, Specimen


def draw_scene(
    species: Sequence[Species],
    rng: Generator,
    size: tuple[int, int] = (448, 336),
    fill: tuple[float, float] = (0.5, 0.95),
) -> tuple[Image.Image, list[Specimen]]:
    """An RGB picture with one moth for each entry of `species`, and their tight boxes in the same order.

    Each moth has a cell of a grid to itself, so that none overlap, and spans a share of it within `fill`.
    """
    scene = _leaves(size, rng) if rng.random() < 0.6 else _bark(size, rng)
    across = max(math.ceil(math.sqrt(len(species))), 1)
    cell_width, cell_height = size[0] // across, size[1] // across
    specimens = []
    for kind, cell in zip(species, rng.permutation(across**2).tolist(), strict=False):
        moth = draw_moth(kind.traits, rng, max(int(min(cell_width, cell_height) * rng.uniform(*fill)), 1))
        left = cell % across * cell_width + int(rng.integers(cell_width - moth.width + 1))
        top = cell // across * cell_height + int(rng.integers(cell_height - moth.height + 1))
        drop = max(moth.size) // 60
        scene.paste("black", (left + drop, top + drop), moth.getchannel("A").point(lambda alpha: alpha // 3))
        scene.paste(moth, (left, top), moth)
        specimens.append(Specimen(kind.name, (left, top, left + moth.width, top + moth.height)))
    return scene, specimens


def _leaves(size: tuple[int, int], rng: Generator) -> Image.Image:
    """Drawn at half size and blurred, like foliage behind the plane of focus."""
    width, height = size[0] // 2 + 1, size[1] // 2 + 1
    green = rng.uniform((45, 80, 30), (95, 115, 60))
    foliage = Image.new("RGB", (width, height), tuple(int(channel) for channel in green * 0.45))
    pen = ImageDraw.Draw(foliage)
    along = np.linspace(-1, 1, 11)
    edge = along + 0.4j * (1 - along**2)
    outline = np.concatenate([edge, -edge])
    for light in np.linspace(0.6, 1.2, 22):  # Nearer leaves catch more light.
        stretch = max(width, height) * rng.uniform(0.15, 0.4) * np.exp(2j * np.pi * rng.random())
        leaf = complex(*rng.uniform(0, (width, height))) + stretch * outline
        corners = [(point.real, point.imag) for point in leaf.tolist()]
        colour = green * light + rng.normal(0, 4, 3)
        pen.polygon(corners, tuple(int(channel) for channel in colour))
        pen.line([corners[0], corners[len(along)]], tuple(int(channel) for channel in colour + 22))
    return foliage.filter(ImageFilter.BoxBlur(rng.uniform(0.3, 1.2))).resize(size, Image.Resampling.BILINEAR)


def _bark(size: tuple[int, int], rng: Generator) -> Image.Image:
    def noise(cell_width: int, cell_height: int) -> Image.Image:
        cells = rng.integers(0, 256, (size[1] // cell_height + 2, size[0] // cell_width + 2), dtype=np.uint8)
        return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)

    grain = Image.blend(noise(int(rng.integers(6, 16)), 70), noise(3, 6), 0.35)
    brown = rng.uniform(110, 180) * np.array([1, rng.uniform(0.82, 0.95), rng.uniform(0.65, 0.8)])
    furrow, ridge = (tuple(int(channel) for channel in brown * light) for light in (0.3, 1))
    return ImageOps.colorize(grain, furrow, ridge)
