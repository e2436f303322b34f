"""Time menpofit. It needs old NumPy, so this script runs in its own environment.

Usage: python menpofit_peer.py FACES.npz RESULTS.npz
"""

import sys
import time
import warnings

import numpy as np
from menpo import feature
from menpo.image import Image
from menpo.shape import PointCloud, bounding_box
from menpofit import aam

warnings.simplefilter("ignore")


def as_image(pixels, shape):
    image = Image(pixels[None] / np.float32(255))
    image.landmarks["face"] = PointCloud(shape[:, ::-1])
    return image


def train(faces, features, diagonal, algorithm):
    images = [as_image(*pair) for pair in zip(faces["train"], faces["train_shapes"])]
    model = aam.HolisticAAM(
        images,
        group="face",
        holistic_features=features,
        diagonal=diagonal,
        scales=(0.5, 1),
        max_shape_components=20,
        max_appearance_components=50,
    )
    return aam.LucasKanadeAAMFitter(model, algorithm, n_shape=[5, 16], n_appearance=[30, 50])


def fit_all(fitter, faces):
    """Return the fitted shapes, and the seconds per image."""
    images = [as_image(*pair) for pair in zip(faces["test"], faces["test_shapes"])]
    boxes = [bounding_box(box[1::-1], box[:1:-1]) for box in faces["boxes"]]
    start = time.perf_counter()
    results = [fitter.fit_from_bb(*pair, max_iters=[25, 15]) for pair in zip(images, boxes)]
    seconds = (time.perf_counter() - start) / len(images)
    return np.array([result.final_shape.points[:, ::-1] for result in results]), seconds


def fastest(call, rounds=20):
    def once():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(rounds))


def time_steps(fitter, faces):
    """Return the seconds of one cached warp and of one iteration, and the texture's size."""
    image, solver = as_image(faces["train"][0], faces["train_shapes"][0]), fitter.algorithms[-1]
    shape = image.landmarks["face"]
    solver.eps = 0  # run every iteration that is asked for
    many, few = (fastest(lambda n=n: solver.run(image, shape, max_iters=n), 5) for n in (22, 2))
    warp = fastest(lambda: solver.interface.warp(image))
    return warp, (many - few) / 20, solver.template.n_true_pixels()


def main(faces):
    settings = {
        "project_out": (feature.no_op, 258, aam.ProjectOutInverseCompositional),
        "igo": (feature.igo, 111, aam.WibergInverseCompositional),
    }
    if hasattr(feature, "fast_dsift"):  # only with cyvlfeat
        settings["sift"] = (feature.fast_dsift, 111, aam.WibergInverseCompositional)
    results = {}
    for name, setting in settings.items():
        fitter = train(faces, *setting)
        results[f"{name}_shapes"], results[f"{name}_seconds"] = fit_all(fitter, faces)
        if name == "project_out":
            results["warp"], results["iteration"], results["n_pixels"] = time_steps(fitter, faces)
    return results


if __name__ == "__main__":
    np.savez(sys.argv[2], **main(dict(np.load(sys.argv[1]))))
