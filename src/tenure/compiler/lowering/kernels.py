"""How the kernel of each operation is called. It takes its results, and then its inputs, as matrices."""

from collections.abc import Callable
from dataclasses import dataclass

from tenure.compiler.ir.layout import Shape
from tenure.compiler.ir.operations import OPERATIONS, Failure, Kind
from tenure.compiler.lowering import workspace


@dataclass(frozen=True)
class Kernel:
    """A matrix kernel sees a vector as one row.

    Attributes:
        failure: The status of a system whose lane is set in the mask that the kernel returns.
        overwrites: An input that the kernel finds in its first result, instead of as an argument.
        reuses: Inputs whose elements may lie exactly where those of the first result go.
        temporaries: The shapes of the results that come before the operation's own, and that nobody reads.
        orders: For each result, C if it must be row-major and F if column-major. Empty if any strides do.
        workspace: How many elements the kernel's LAPACK counterpart needs, as one more argument.
        indexes: It only moves the rows of a table that its indices pick.
    """

    kind: Kind
    failure: Failure | None = None
    overwrites: int | None = None
    reuses: tuple[int, ...] = ()
    temporaries: Callable[..., tuple[Shape, ...]] = lambda *_: ()
    orders: str = ""
    workspace: Callable[..., int] | None = None
    indexes: bool = False

    @property
    def has_blas(self) -> bool:
        """Whether BLAS or LAPACK does its work on one large system."""
        return self.kind is Kind.MATRIX and not self.indexes


def _matrix(name: str, **convention: object) -> dict[str, Kernel]:
    return {name: Kernel(Kind.MATRIX, OPERATIONS[name].failure, **convention)}  # type: ignore[arg-type]


def _factorization(name: str, work_rows: int, orders: str, size: Callable[..., int]) -> dict[str, Kernel]:
    """The kernel destroys a copy of the matrix, and works in some rows of min(m, n) cells."""

    def temporaries(a: Shape, *others: Shape) -> tuple[Shape, ...]:
        # Least squares also transforms a copy of the right-hand side, and forms V.
        return a, (work_rows, min(a)), *((others[0], (a[1], a[1])) if others else ())

    return _matrix(name, overwrites=0, temporaries=temporaries, orders="FC" + orders, workspace=size)


KERNELS: dict[str, Kernel] = {
    **{
        name: Kernel(operation.kind, operation.failure, reuses=tuple(range(operation.arity)))
        for name, operation in OPERATIONS.items()
        if operation.kind is Kind.ELEMENTWISE
    },
    **{name: Kernel(Kind.REDUCTION) for name, x in OPERATIONS.items() if x.kind is Kind.REDUCTION},
    **_matrix("take", indexes=True),
    # These take a mask too, and leave the table as it is outside that.
    **_matrix("put", overwrites=0, indexes=True),
    **_matrix("put_add", overwrites=0, indexes=True),
    **_matrix("matmul"),
    **_matrix("gemm", reuses=(2,)),
    # (a, b, c) -> c + a @ b, and c - a @ b
    **dict.fromkeys(("matmul_add", "matmul_subtract"), Kernel(Kind.MATRIX, reuses=(2,))),
    **_matrix("cholesky", overwrites=0),
    **_matrix("solve_lower", overwrites=1),
    **_matrix("solve_upper", overwrites=1),
    **_matrix("solve_unit_lower", overwrites=1),
    **_matrix("solve_unit_upper", overwrites=1),
    **_matrix("swap_rows", overwrites=1),
    **_matrix("lu", overwrites=0, orders="FC", workspace=workspace.lu),
    **_factorization("qr", 1, "FC", workspace.qr),
    **_factorization("qr_complete", 1, "FC", workspace.qr_complete),
    **_factorization("qr_r", 1, "C", workspace.qr),
    **_factorization("eigh", 2, "CF", workspace.eigh),
    **_factorization("eigvalsh", 2, "C", workspace.eigvalsh),
    **_factorization("svd", 3, "FCF", workspace.svd),
    **_factorization("svd_full", 3, "FCF", workspace.svd_full),
    **_factorization("svdvals", 3, "C", workspace.svdvals),
    **_factorization("least_squares", 3, "FFCC", workspace.least_squares),
}
