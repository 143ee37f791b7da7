"""Types in words, for the manual and for a caller who got a parameter wrong."""

from typing import Any

from msgspec import inspect

_SCALARS = {
    inspect.AnyType: "any",
    inspect.NoneType: "null",
    inspect.BoolType: "boolean",
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.StrType: "string",
    inspect.BytesType: "base64",
}


class Types:
    """Spells types out, and collects the records that they name."""

    def __init__(self) -> None:
        self.named: dict[str, str] = {}

    def fields(self, record: Any, without: tuple[str, ...] = ()) -> str:
        described = inspect.type_info(record)
        assert isinstance(described, inspect.StructType)
        shown = sorted(described.fields, key=lambda field: not field.required)
        return ", ".join(
            f"`{field.name}{'' if field.required else '?'}` "
            + self.spell(field.type).removesuffix(" or null" if field.default is None else "")
            for field in shown
            if field.name not in without
        )

    def spell(self, of: inspect.Type) -> str:
        match of:
            case inspect.UnionType():
                return " or ".join(map(self.spell, of.types))
            case inspect.LiteralType():
                return " or ".join(f'"{value}"' for value in of.values)
            case inspect.ListType() | inspect.VarTupleType():
                return f"[{self.spell(of.item_type)}]"
            case inspect.TupleType():
                return f"[{', '.join(map(self.spell, of.item_types))}]"
            case inspect.DictType():
                return f"{{{self.spell(of.key_type)}: {self.spell(of.value_type)}}}"
            case inspect.StructType():
                name = of.cls.__name__
                if name not in self.named:
                    self.named[name] = ""
                    self.named[name] = self.fields(of.cls)
                return f"`{name}`"
        return _SCALARS[type(of)]
