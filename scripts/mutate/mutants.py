"""The mutants of a package, and a seeded sample of them. Cosmic Ray finds and makes each change."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import parso
from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.operators.operator import Operator
from cosmic_ray.plugins import get_operator

# One replacement for each operator. Cosmic Ray has up to eleven, and most of those only raise a TypeError.
_COMPARISONS = ("Eq_NotEq", "NotEq_Eq", "Lt_LtE", "LtE_Lt", "Gt_GtE", "GtE_Gt", "Is_IsNot", "IsNot_Is")
_FROM_COSMIC_RAY = (
    *(f"ReplaceComparisonOperator_{pair}" for pair in _COMPARISONS),
    *(f"ReplaceBinaryOperator_{pair}" for pair in ("Add_Sub", "Sub_Add", "Mul_Div")),
    "ReplaceUnaryOperator_Delete_Not",
    "ReplaceAndWithOr",
    "ReplaceOrWithAnd",
    "ReplaceTrueWithFalse",
    "ReplaceFalseWithTrue",
    "ReplaceBreakWithContinue",
    "ReplaceContinueWithBreak",
    "ExceptionReplacer",
    "ZeroIterationForLoop",
)
_NO_BEHAVIOUR = re.compile(r"@dataclass|if TYPE_CHECKING")


class DropGuard(Operator):
    """Makes the condition of an `if` or `elif` false. It is still evaluated, since it may bind a name."""

    def mutation_positions(self, node: Any) -> Iterator[tuple[Any, Any]]:
        if node.type == "if_stmt":
            for condition in node.get_test_nodes():
                yield condition.start_pos, condition.end_pos

    def mutate(self, node: Any, index: int) -> Any:
        condition = list(node.get_test_nodes())[index]
        never = parso.parse(f" ({condition.get_code(include_prefix=False)}) and False")
        node.children[node.children.index(condition)] = never
        return node

    @classmethod
    def examples(cls) -> tuple[()]:
        return ()


_OPERATORS = {"DropGuard": DropGuard(), **{name: get_operator(f"core/{name}")() for name in _FROM_COSMIC_RAY}}


@dataclass(frozen=True)
class Mutant:
    file: Path
    line: int
    operator: str
    occurrence: int  # of the operator in the file
    change: str  # the operator, which of its places in lines with this text, and the text

    @property
    def name(self) -> str:
        """It has no line number, so it outlasts edits elsewhere in the file."""
        return f"{self.file} {self.change}"

    def applied_to(self, source: str) -> str:
        return str(mutate_code(source, _OPERATORS[self.operator], self.occurrence))


def mutants_of(file: Path) -> Iterator[Mutant]:
    source = file.read_text()
    lines, nodes = source.split("\n"), list(ast_nodes(get_ast(source)))
    for operator_name, operator in _OPERATORS.items():
        starts = [start for node in nodes for start, _end in operator.mutation_positions(node)]
        seen: Counter[str] = Counter()
        for occurrence, (line, _column) in enumerate(starts):
            text = lines[line - 1].strip()
            seen[text] += 1
            if not _NO_BEHAVIOUR.match(text):
                yield Mutant(file, line, operator_name, occurrence, f"{operator_name} #{seen[text]}: {text}")


def sample(mutants: Iterable[Mutant], size: int | None, seed: int) -> list[Mutant]:
    """Ranked by a hash and not drawn at random, so that a change to the code keeps most of the sample."""
    return sorted(mutants, key=lambda mutant: hashlib.sha256(f"{seed} {mutant.name}".encode()).digest())[:size]
