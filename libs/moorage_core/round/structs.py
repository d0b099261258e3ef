"""Named groups of arrays and numbers that Python fills in and kernels reach through one pointer.

A named tuple is copied field by field on every call, which for the round's hundred arrays costs more
than a small round does. Numba's own StructRef needs the reference counting that kernels do without.
"""

from typing import Annotated, Any, ClassVar, NamedTuple, Self, get_args, get_type_hints

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array

from moorage_core.columns import Column
from moorage_core.table import regrown

Flags = Annotated[Column, "?", 1]
Bytes = Annotated[Column, "u1", 1]
Indices = Annotated[Column, "i4", 1]
Ints = Annotated[Column, "i8", 1]
Masks = Annotated[Column, "u8", 1]
Floats = Annotated[Column, "f8", 1]
FlagGrid = Annotated[Column, "?", 2]
IndexGrid = Annotated[Column, "i4", 2]
IntGrid = Annotated[Column, "i8", 2]
FloatGrid = Annotated[Column, "f8", 2]

_WORD = ir.IntType(64)
_SCALARS = {
    int: types.int64,
    bool: types.boolean,
    float: types.float64,
    np.uint64: types.uint64,
    None: types.none,
}


def numba_type(hint: Any) -> Any:
    if hint in _SCALARS:
        return _SCALARS[hint]
    if isinstance(hint, type):
        return hint._numba_type_  # type: ignore[attr-defined]
    _, kind, dimensions = get_args(hint)
    return types.Array(numba.from_dtype(np.dtype(kind)), dimensions, "C")


class _Field(NamedTuple):
    # A number takes one word; a struct, its address; an array, its address and shape.
    word: int
    type: Any


class _StructType(types.Type):  # type: ignore[misc]
    def __init__(self, name: str, fields: dict[str, _Field]) -> None:
        self.fields = fields
        super().__init__(name)


class Struct:
    """Subclasses annotate their fields. Numbers start at 0, and kernels may set only those."""

    _numba_type_: ClassVar[_StructType]
    _dtypes: ClassVar[dict[str, tuple[np.dtype[Any], int]]]
    _numbers: ClassVar[dict[str, tuple[str, int, type]]]
    _size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        fields, cls._size, cls._dtypes, cls._numbers = {}, 0, {}, {}
        hints = get_type_hints(cls, include_extras=True)
        for name in cls.__annotations__:
            fields[name] = _Field(cls._size, numba_type(hints[name]))
            _, kind, dimensions = get_args(hints[name]) or (None, None, 0)
            cls._size += 1 + dimensions
            if dimensions:
                cls._dtypes[name] = np.dtype(kind), dimensions
            elif hints[name] in _SCALARS:
                view = "_floats" if hints[name] is float else "_words"
                cls._numbers[name] = view, fields[name].word, hints[name]
                setattr(cls, name, _number(*cls._numbers[name]))
        cls._numba_type_ = _StructType(cls.__name__, fields)

    def __init__(self, **values: Any) -> None:
        words = np.zeros(self._size, np.int64)
        vars(self).update(_address=words.ctypes.data, _words=words.data, _floats=words.view(np.float64).data)
        self.update(**values)

    @classmethod
    def zeros(cls, length: int, width: int) -> Self:
        """With every array of this length, and every grid of this width."""
        shape = length, width
        return cls(
            **{name: np.zeros(shape[:dimensions], kind) for name, (kind, dimensions) in cls._dtypes.items()}
        )

    def update(self, **values: Any) -> None:
        for name, value in values.items():
            setattr(self, name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if name in self._numbers:
            view, word, kind = self._numbers[name]
            own[view][word] = kind(value)
            return
        if name in self._dtypes:
            if own.get(name) is value:
                return
            assert (value.dtype, value.ndim) == self._dtypes[name] and value.flags.c_contiguous, name
            for word, number in enumerate(
                (value.ctypes.data, *value.shape), self._numba_type_.fields[name].word
            ):
                own["_words"][word] = number
        elif isinstance(value, Struct):
            own["_words"][self._numba_type_.fields[name].word] = vars(value)["_address"]
        object.__setattr__(self, name, value)


class Growth:
    """Some of a struct's arrays, which grow together. Keywords name grids and their widths."""

    def __init__(
        self, struct: Struct, *arrays: str, keeps: bool = True, reserved: int = 0, **grids: int
    ) -> None:
        """Unless it `keeps` their contents, growing touches no memory. `reserved` is as in `regrown`."""
        self._reserved = reserved
        self._struct, self._keeps, self.size = struct, keeps, 0
        shapes = dict.fromkeys(arrays, (0,)) | {name: (0, width) for name, width in grids.items()}
        self._stores = {name: np.zeros(shape, struct._dtypes[name][0]) for name, shape in shapes.items()}
        self._capacity = 0
        struct.update(**self._stores)

    def grow_to(self, size: int) -> slice:
        """Returns the new rows. The arrays are zero there, and may go on past them."""
        start, self.size = self.size, size
        if size > self._capacity:
            self._stores, self._capacity = regrown(self._stores, start * self._keeps, size, self._reserved)
            self._struct.update(**self._stores)
        return slice(start, size)


def _number(view: str, word: int, kind: type) -> property:
    return property(lambda self: kind(self.__dict__[view][word]))


register_model(_StructType)(models.OpaqueModel)


@unbox(_StructType)  # type: ignore[untyped-decorator]
def _unbox(_: _StructType, value: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(value, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


@infer_getattr
class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = _StructType

    def generic_resolve(self, struct: _StructType, name: str) -> Any:
        return struct.fields[name].type


def _slot(builder: Any, pointer: Any, word: int, kind: Any = _WORD) -> Any:
    return builder.bitcast(
        builder.gep(builder.bitcast(pointer, _WORD.as_pointer()), [_WORD(word)]), kind.as_pointer()
    )


@lower_getattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _get(context: Any, builder: Any, struct: _StructType, pointer: Any, name: str) -> Any:
    def constant(word: int, kind: Any) -> Any:
        """No kernel changes it, which lets loops keep it in a register."""
        value = builder.load(_slot(builder, pointer, word, kind))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    word, kind = struct.fields[name]
    if isinstance(kind, _StructType):
        return constant(word, pointer.type)
    if not isinstance(kind, types.Array):
        return context.unpack_value(builder, kind, _slot(builder, pointer, word, context.get_data_type(kind)))
    array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
    size = _WORD(context.get_abi_sizeof(item))
    shape = [constant(word + 1 + axis, _WORD) for axis in range(kind.ndim)]
    strides = [builder.mul(shape[1], size), size] if kind.ndim == 2 else [size]
    populate_array(array, constant(word, item.as_pointer()), shape, strides, size, meminfo=None)
    return array._getvalue()


@lower_setattr_generic(_StructType)  # type: ignore[untyped-decorator]
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    word, kind = signature.args[0].fields[name]
    value = context.cast(builder, arguments[1], signature.args[1], kind)
    context.pack_value(builder, kind, value, _slot(builder, arguments[0], word, context.get_data_type(kind)))
