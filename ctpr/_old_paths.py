"""Keeps each released module importable at its old path, for old programs and pickles."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVES: dict[str, list[str]] = {
    "ctpr._moves": ["ctpr._old_paths"],
    "ctpr.atomic": ["ctpr.io.atomic"],
    "ctpr.batches": ["ctpr._util.batches"],
    "ctpr.blas": ["ctpr._util.blas"],
    "ctpr.codec_file": ["ctpr.encoding.saving.codec_file"],
    "ctpr.decoders": ["ctpr.decoding.methods"],
    "ctpr.decoders.beliefs": [
        "ctpr.decoding.methods.soft.unbinding",
        "ctpr.decoding.model.messages",
    ],
    "ctpr.decoders.candidates": ["ctpr.decoding.methods.soft.candidates"],
    "ctpr.decoders.crowding": ["ctpr.decoding.model.crowding"],
    "ctpr.decoders.auto": ["ctpr.decoding.methods.auto"],
    "ctpr.decoders.breadth_first": ["ctpr.decoding.methods.greedy"],
    "ctpr.decoders.feedback": ["ctpr.decoding.methods.greedy"],
    "ctpr.decoders.prediction": ["ctpr.decoding.methods.prediction"],
    "ctpr.decoders.prediction.choices": ["ctpr.decoding.methods.prediction.choices"],
    "ctpr.decoders.prediction.decoder": ["ctpr.decoding.methods.prediction.decoder"],
    "ctpr.decoders.prediction.lattice": ["ctpr.decoding.methods.prediction.lattice"],
    "ctpr.decoders.prediction.outlook": ["ctpr.decoding.methods.prediction.readings"],
    "ctpr.decoders.prediction.ranking": ["ctpr.decoding.methods.prediction.ranking"],
    "ctpr.decoders.prediction.symptoms": ["ctpr.decoding.methods.routing"],
    "ctpr.decoders.soft": ["ctpr.decoding.methods.soft"],
    "ctpr.decoders.soft.candidates": ["ctpr.decoding.methods.soft.candidates"],
    "ctpr.decoders.soft.decoder": ["ctpr.decoding.methods.soft.decoder"],
    "ctpr.decoders.soft.rounds": ["ctpr.decoding.methods.soft.rounds"],
    "ctpr.decoders.soft.unbinding": ["ctpr.decoding.methods.soft.unbinding"],
    "ctpr.decoders.solve": ["ctpr.decoding.methods.solve"],
    "ctpr.decoders.solve.attempt": ["ctpr.decoding.methods.solve"],
    "ctpr.decoders.solve.rounds": ["ctpr.decoding.methods.solve"],
    "ctpr.decoders.solve.scouting": ["ctpr.decoding.methods.solve"],
    "ctpr.decoders.walk": ["ctpr.decoding.methods.greedy"],
    "ctpr.decoding.capacity": ["ctpr.jobs.capacity"],
    "ctpr.decoding.confidence": ["ctpr.decoding.model.confidence"],
    "ctpr.decoding.crowding": ["ctpr.decoding.model.crowding"],
    "ctpr.decoding.editing": ["ctpr.decoding.edits"],
    "ctpr.decoding.queries": ["ctpr.decoding.edits"],
    "ctpr.decoding.lookup": ["ctpr.decoding.matching"],
    "ctpr.decoding.marks": ["ctpr.decoding.matching"],
    "ctpr.decoding.tables": ["ctpr.decoding.search"],
    "ctpr.decoding.evidence": ["ctpr.decoding.model.evidence"],
    "ctpr.decoding.grammar": ["ctpr.decoding.model.grammar"],
    "ctpr.decoding.lexicon": ["ctpr.decoding.model.lexicon"],
    "ctpr.decoding.messages": ["ctpr.decoding.model.messages"],
    "ctpr.decoding.independence": ["ctpr.decoding.verify.independence"],
    "ctpr.decoding.separation": ["ctpr.decoding.verify.separation"],
    "ctpr.decoding.verification": ["ctpr.decoding.verify.verification"],
    "ctpr.decoding.notebook": ["ctpr.reporting.notebook"],
    "ctpr.display": ["ctpr.io.display", "ctpr.reporting.spreadsheets"],
    "ctpr.drawing": ["ctpr.reporting.drawing"],
    "ctpr.editing": ["ctpr.decoding.edits"],
    "ctpr.encoding.addresses": ["ctpr.encoding.arguments"],
    "ctpr.encoding.codec_file": ["ctpr.encoding.saving.codec_file"],
    "ctpr.encoding.items": ["ctpr.encoding.arguments"],
    "ctpr.encoding.pairs_file": ["ctpr.encoding.saving.pairs_file"],
    "ctpr.encoding.slips": ["ctpr.encoding.arguments"],
    "ctpr.experiments.probing_embeddings": ["ctpr.experiments.decomposing.embeddings"],
    "ctpr.experiments.probing_model": ["ctpr.experiments.decomposing.model"],
    "ctpr.files": ["ctpr.io.files"],
    "ctpr.fitting": ["ctpr.encoding.fitting"],
    "ctpr.hookspecs": ["ctpr.plugin.hookspecs"],
    "ctpr.jobs.stand_ins": ["ctpr.jobs.substitutes"],
    "ctpr.plotting": ["ctpr.reporting.plotting"],
    "ctpr.registry": ["ctpr.plugin.registry"],
    "ctpr.reporting.comparison": ["ctpr.jobs.score"],
    "ctpr.reporting.scoring": ["ctpr.jobs.roundtrip"],
    "ctpr.roles": [
        "ctpr.encoding.pipeline",
        "ctpr.io.text",
        "ctpr._util.tensors",
        "ctpr.encoding.keys",
    ],
    "ctpr.scheme": ["ctpr.encoding.scheme"],
    "ctpr.scoring": ["ctpr.jobs.roundtrip"],
    "ctpr.selection": ["ctpr.jobs.selection"],
    "ctpr.settings": ["ctpr.plugin.settings"],
    "ctpr.sources": ["ctpr.io.sources"],
    "ctpr.space": [],
    "ctpr.space.codebook": ["ctpr.encoding.codebook"],
    "ctpr.space.fillers": ["ctpr.encoding.fillers"],
    "ctpr.space.matching": ["ctpr.decoding.matching"],
    "ctpr.space.positions": ["ctpr.encoding.positions"],
    "ctpr.space.search": ["ctpr.decoding.search"],
    "ctpr.space.spelling": ["ctpr.encoding.spelling"],
    "ctpr.space.verification": ["ctpr.decoding.verify.verification"],
    "ctpr.storage": [],
    "ctpr.storage.arrays": ["ctpr.store.arrays"],
    "ctpr.storage.npy_file": ["ctpr.store.npy_file"],
    "ctpr.storage.zarr_store": ["ctpr.store.zarr_store"],
    "ctpr.symbols": ["ctpr.encoding.symbols", "ctpr.jobs.roundtrip"],
    "ctpr.tensors": ["ctpr._util.tensors"],
    "ctpr.text": ["ctpr.io.text"],
    "ctpr.vocabulary": ["ctpr.encoding.vocabulary", "ctpr.io.word_vectors"],
    "ctpr.word_vectors": ["ctpr.io.word_vectors"],
    "ctpr_plugins.trees.asides": ["ctpr_plugins.trees.between_trees"],
}
"""Each old module, and those that now hold its contents. A folder that is gone has none."""

RENAMES = {
    "ctpr.decoding.capacity": {"Strain": "Difficulty", "strain": "difficulty"},
    "ctpr.jobs.stand_ins": {"StandIns": "Substitutes"},
    "ctpr.settings": {"spell": "full_name"},
    "ctpr_plugins.trees.asides": {"Asides": "BetweenTrees"},
}


class _OldPaths:
    """An import hook that fills an old module with the names in its successors."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if name not in MOVES:
            return None
        is_package = any(other.startswith(f"{name}.") for other in MOVES)
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = vars(module)
        for successor in MOVES[module.__name__]:
            for name, value in vars(import_module(successor)).items():
                if not name.startswith("__"):  # its `__path__` would hide the old paths under it
                    names.setdefault(name, value)
        for old, new in RENAMES.get(module.__name__, {}).items():
            names[old] = names[new]


def install() -> None:
    """Answer for the old paths, and for no others."""
    sys.meta_path.append(_OldPaths())
