"""Rebuild the starter's weights from the public sets and the committed codes."""

import json
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import torch
from joblib import Parallel, delayed

from sklearn_aam._starter import write_weights
from sklearn_aam.action_units._network import AUNetwork
from sklearn_aam.landmarks._face_detector import FaceDetector
from sklearn_aam.landmarks._network_aligner import NetworkAligner

from . import aligning, teacher
from .calibration import calibrate
from .checkpoints import Stages
from .faces import Faces, gather_photographs
from .finding import draw_faceless, propose_faceless, train_finder
from .head import HeadModel
from .mesh_to_68 import learn_mesh_to_68
from .networks import Net
from .optimising import Round, Trainer
from .photographs import CODES, Mark, add_codes, list_photographs, mark_photographs
from .reading import FIRST_ROUND, TAUGHT_ROUND, make_reader, read_faces, train_reader
from .solids import Solids
from .synthetic import Studio, gather_synthetic
from .views import Viewer

_N_MARKED_AT_ONCE = 2_500
_MODELS = "face_mesh/face_landmarker.task", "ict_facekit/ict_facekit.npz"


@dataclass(frozen=True)
class Recipe:
    data: Path
    stages: Stages
    seed: int
    share: float

    def mark(self, n_jobs: int = 1) -> list[Mark]:
        table, size = list_photographs(self.data), _N_MARKED_AT_ONCE
        parts = Parallel(n_jobs, max_nbytes=None)(
            delayed(self.stages.run)(
                f"marks{start // size:02d}",
                mark_photographs,
                self.data,
                table[start : start + size],
            )
            for start in range(0, len(table), size)
        )
        return [mark for part in parts for mark in part]

    def prepare(self, n_jobs: int) -> None:
        self.mark(n_jobs)
        self.stages.run("faces", self.gather_faces)
        self.stages.run("closed", self.gather_closed)

    def open_studio(self) -> tuple[Studio, Faces, list[Mark], Solids]:
        marks, to_68 = self.mark(), self.stages.run("to_68", learn_mesh_to_68, self.data)
        solids = Solids.of(marks, to_68, HeadModel(self.data))
        table = add_codes(list_photographs(self.data))
        real = gather_photographs(table, marks, solids, to_68, self.seed)
        studio = Studio(self.data, real, solids, to_68, real.is_usable, self.seed)
        return studio, real, marks, solids

    def gather_faces(self) -> tuple[Faces, np.ndarray]:
        """Return the faces, the photographs first, and what the mesh's teacher sees of those."""
        studio, real, marks, solids = self.open_studio()
        faces = real
        for name in "warped", "palsy", "posed", "drawn":
            faces += gather_synthetic(studio, real, name, self.share, self.seed)
        return faces, teacher.describe_meshes(marks, solids)

    def gather_closed(self) -> Faces:
        """Return the faces that the second rounds add."""
        return gather_synthetic(*self.open_studio()[:2], "closed", self.share, self.seed)

    def train_landmarks(self) -> tuple[FaceDetector, NetworkAligner]:
        faces, run = self.stages.run("faces", self.gather_faces)[0], self.stages.run
        base = aligning.make_base(faces)

        def start(name: str) -> tuple[Trainer, Viewer, np.ndarray]:
            trainer = self._start(name)
            return trainer, Viewer(faces, trainer.rng), base

        finder = run("finder", train_finder, *start("finder"))
        viewer = start("lures")[1]
        mistakes = run("mistakes", propose_faceless, viewer, finder, 9)
        coarse = run("coarse", aligning.train_coarse, *start("coarse"), mistakes)
        elsewhere = draw_faceless(viewer, round(120_000 * self.share))
        starts = tuple(map(np.concatenate, zip(mistakes, elsewhere, strict=True)))
        lures = run("lures", aligning.find_lures, viewer, base, coarse, starts)
        coarse = run("coarse_again", aligning.train_coarse, *start("again"), lures, coarse)
        first, *later = aligning.FINE_ROUNDS
        fine = run(first.name, aligning.train_fine, *start("fine"), lures, first)
        faces += run("closed", self.gather_closed)
        viewer = start("lures again")[1]
        starts = draw_faceless(viewer, round(150_000 * self.share))
        lures = run("lures_again", aligning.find_lures, viewer, base, coarse, starts)
        for seed, plan in zip(("fine again", "fine lids"), later, strict=True):
            fine = run(plan.name, aligning.train_fine, *start(seed), lures, plan, fine)
        return finder, aligning.assemble(base, coarse, fine)

    def train_aus(self) -> AUNetwork:
        (faces, meshes), run = self.stages.run("faces", self.gather_faces), self.stages.run
        base = aligning.make_base(faces)

        def train(plan: Round, *earlier: Any) -> Net:
            return run(plan.name, train_reader, self._start(plan.name), faces, base, plan, *earlier)

        net = train(FIRST_ROUND)
        photographs = np.arange(len(meshes))
        by_reader = run("reader_scores", read_faces, make_reader(net, base), faces, photographs)
        by_mesh = run("mesh_scores", teacher.score_meshes, self._start("mesh"), faces, meshes)
        dino = run("transformer", teacher.train_transformer, self._start("dino"), faces, base)
        by_dino = run("picture_scores", teacher.score_pictures, dino, faces, base, len(meshes))
        taught = teacher.blend([by_dino, by_reader, by_mesh], faces)
        faces += run("closed", self.gather_closed)
        net = train(TAUGHT_ROUND, net, taught)
        return run("calibration", calibrate, make_reader(net, base), faces)

    def describe(self, weights: list[Path]) -> dict:
        """Return the manifest: what went in, how, and what came out."""
        digests = list_photographs(self.data).assign(digest=[mark.digest for mark in self.mark()])
        sets = digests.groupby("set")["digest"].agg(
            lambda d: sha256("".join(d).encode()).hexdigest()
        )
        files = [*(self.data / name for name in _MODELS), *sorted(CODES.glob("*.csv"))]
        return {
            "seed": self.seed,
            "share": self.share,
            "teacher": f"{teacher.PRETRAINED}@{teacher.REVISION}",
            "stages": self.stages.describe(),
            "data": sets.to_dict() | _hash_files(files),
            "weights": _hash_files(weights),
        }

    def _start(self, name: str) -> Trainer:
        """Seed a stage by its name, so that it does not matter which ran before it."""
        rng = np.random.default_rng([self.seed, crc32(name.encode())])
        torch.manual_seed(rng.integers(2**32))
        torch.set_num_threads(1)
        return Trainer(self.stages.folder, rng, self.share)


def _hash_files(paths: list[Path]) -> dict[str, str]:
    return {path.name: sha256(path.read_bytes()).hexdigest() for path in paths}


def main() -> None:
    parser = ArgumentParser("python -m training", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public sets")
    parser.add_argument("output", type=Path, help="a folder for the weights and the checkpoints")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--share", type=float, default=1, help="of the steps, for a trial run")
    parser.add_argument("--jobs", type=int, choices=(1, 2), default=2, help="each needs 7 GB")
    args = parser.parse_args()
    recipe = Recipe(args.data, Stages(args.output / "stages"), args.seed, args.share)
    if not recipe.stages.has("closed"):
        with ProcessPoolExecutor(1) as apart:  # whose end frees gigabytes
            apart.submit(recipe.prepare, args.jobs).result()
    chains = recipe.train_landmarks, recipe.train_aus
    (finder, aligner), reader = Parallel(args.jobs)(delayed(chain)() for chain in chains)
    parts = {"detector": finder, "aligner": aligner, "aus": reader}
    paths = [args.output / f"{name}.npz" for name in parts]
    for part, path in zip(parts.values(), paths, strict=True):
        write_weights(part, path)
    (args.output / "manifest.json").write_text(json.dumps(recipe.describe(paths), indent=1) + "\n")


if __name__ == "__main__":
    main()
