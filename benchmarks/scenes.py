"""Real people, made into clips with fades, gaps, cuts and company."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

from sklearn_aam import io
from sklearn_aam.frames import get_landmarks, get_sources


def read_video(path, n_frames=None):
    sources = get_sources(io.read_frames(path)[:n_frames])
    return np.array([image for _, image in io.iter_images(sources)])


def read_photograph(path, height=360):
    with Image.open(path) as image:
        image.draft("L", (height, height))
        return np.array(image.convert("L").resize((image.width * height // image.height, height)))


def sequence(images):
    numbers = np.arange(len(images))
    return pd.DataFrame(
        {"image": list(images), "sequence": 0, "frame": numbers, "timestamp": numbers / 25}
    )


def fit_one(fitter, image):
    """Return the complex shape of a picture's main face."""
    return get_landmarks(fitter.transform(pd.DataFrame({"image": [image]})))[0] @ [1, 1j]


def centres(table):
    return get_landmarks(table).mean(axis=1) @ [1, 1j]


def scale(images, gains):
    return (images * np.float32(gains)).clip(0, 255).astype(np.uint8)


def blur(image, radius):
    return np.array(Image.fromarray(image).filter(ImageFilter.GaussianBlur(radius)))


def light_from_the_side(image, shape):
    across = (np.arange(image.shape[1]) - shape.mean().real) / shape.std()
    return scale(image, 0.6 * np.exp(0.45 * np.tanh(across)))


def add_glasses(image, shape):
    picture, radius = Image.fromarray(image.copy()), shape.std()
    draw, half, width = ImageDraw.Draw(picture), 0.36 * radius, max(1, round(0.06 * radius))
    right, left = shape[36:42].mean(), shape[42:48].mean()
    for eye in right, left:
        corners = eye - complex(half, 0.75 * half), eye + complex(half, 0.8 * half)
        draw.ellipse([(z.real, z.imag) for z in corners], None, 15, width)
    draw.line([right.real + half, right.imag, left.real - half, left.imag], 15, width)
    return np.array(picture)


def add_hand(image, shape, lift):
    """Cover the face with an oval of its own skin tone; `lift` 1 is all the way up."""
    picture, radius = Image.fromarray(image.copy()), shape.std()
    centre = shape.mean() + 3j * radius * (1 - lift)
    corners = centre - radius * (1.2 + 1.5j), centre + radius * (1.2 + 1.5j)
    tone = int(image[int(shape[29].imag), int(shape[29].real)])
    ImageDraw.Draw(picture).ellipse([(z.real, z.imag) for z in corners], tone)
    return np.array(picture)


def cut_out_head(images, shape, radius):
    """Return the head and shoulders in each image, at a size that gives the face this radius."""
    centre, own = shape.mean(), shape.std()
    box = np.array([-1.7, -2.6, 1.7, 2.6]) * own + 2 * [centre.real, centre.imag]
    size = round(3.4 * radius), round(5.2 * radius)
    return [Image.fromarray(image).crop(box.round().tolist()).resize(size) for image in images]


def compose(*layers, size=(640, 360)):
    """Paste (heads, centres) layers, back to front; a centre of NaN is out of view."""
    for frame in range(len(layers[0][1])):
        canvas = Image.new("L", size, 150)
        for heads, places in layers:
            if not np.isnan(place := places[frame]):
                head = heads[frame % len(heads)]
                corner = round(place.real - head.width / 2), round(place.imag - head.height / 2)
                canvas.paste(head, corner)
        yield np.array(canvas)
