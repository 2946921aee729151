"""Drawn trap cards, with the print, dirt and glare that are not specimens."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

_CARD_COLOURS = ((240, 210, 40), (225, 215, 70), (205, 165, 25), (60, 130, 215), (232, 230, 222), (170, 170, 165))


def draw_card(side: int, rng: np.random.Generator) -> Image.Image:
    colour = (np.array(_CARD_COLOURS[rng.integers(len(_CARD_COLOURS))]) + rng.normal(0, 10, 3)).clip(0, 255)
    card = Image.new("RGB", (side, side), tuple(colour.astype(int).tolist()))
    pen = ImageDraw.Draw(card)
    ink, width = tuple((colour * rng.uniform(0, 0.7)).astype(int).tolist()), int(rng.integers(1, 4))
    if rng.random() < 0.5:
        pitch, slant = int(rng.integers(50, 200)), rng.normal(0, 0.04) * side
        for place in range(int(rng.integers(pitch)), side, pitch):
            pen.line([(place, 0), (place + slant, side)], ink, width)
            pen.line([(0, side - place), (side, side - place - slant)], ink, width)
    if rng.random() < 0.2:
        label = "".join(rng.choice(list("ABCEHKMRS0123456789"), rng.integers(1, 6)))
        pen.text(tuple(rng.uniform(0, 0.7 * side, 2)), label, ink, font_size=int(rng.integers(10, 40)))
    for x, y in rng.uniform(0, side, (rng.poisson(side**2 / 6000), 2)):
        glare = rng.random() < 0.4
        pen.circle((x, y), rng.uniform(0.4, 2.5 if glare else 1.3), "white" if glare else ink)
    light = Image.fromarray(rng.uniform(0.8, 1.05, (3, 3)).astype(np.float32)).resize(card.size)
    pixels = np.asarray(card.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1)))) * np.asarray(light)[..., None]
    pixels += rng.normal(0, rng.uniform(0, 4), (side, side, 1))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
