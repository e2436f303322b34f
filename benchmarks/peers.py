"""The landmark fitters that ours is compared with, in their best known settings."""

import numpy as np
import pytest


def rough_boxes(shapes, rng):
    """Return each shape's box, shifted and scaled by up to 5%."""
    low, high = shapes.min(axis=1), shapes.max(axis=1)
    size = high - low
    centre = (low + high) / 2 + rng.uniform(-0.05, 0.05, size.shape) * size
    size = size * rng.uniform(0.95, 1.05, (len(size), 1))
    return np.hstack([centre - size / 2, centre + size / 2])


class TunedDlib:
    """dlib's shape predictor: depth 2, nu 0.05, 5 boxes a face, each oversampled 12 times."""

    def __init__(self, oversampling=12):
        self.dlib = pytest.importorskip("dlib")
        self.oversampling = oversampling

    def fit(self, images, shapes):
        dlib, rng = self.dlib, np.random.default_rng(0)
        options = dlib.shape_predictor_training_options()
        options.tree_depth, options.nu, options.num_threads = 2, 0.05, 0
        options.oversampling_amount = self.oversampling
        faces = [[] for _ in images]
        for _ in range(5):
            for face, shape, box in zip(faces, shapes, rough_boxes(shapes, rng), strict=True):
                points = dlib.points([dlib.point(round(x), round(y)) for x, y in shape])
                face.append(dlib.full_object_detection(self._rectangle(box), points))
        self.predictor = dlib.train_shape_predictor(list(images), faces, options)
        return self

    def detect(self, images, boxes):
        """Return dlib's own results; timing this leaves out their conversion to arrays."""
        pairs = zip(images, boxes, strict=True)
        return [self.predictor(image, self._rectangle(box)) for image, box in pairs]

    @staticmethod
    def to_array(results):
        return np.array([[(p.x, p.y) for p in result.parts()] for result in results], float)

    def _rectangle(self, box):
        return self.dlib.rectangle(*(round(value) for value in box))
