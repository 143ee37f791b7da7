"""What an editor offers in its menus: the mode, the model and the effort."""

from nodwyn.cli.acp.calls import Json
from nodwyn.config.schema import CONTROL
from nodwyn.log.labels import MODES
from nodwyn.session.details import Details

USUAL_EFFORT = "default"


def modes(details: Details) -> Json:
    offered = [{"id": id, "name": id.title(), "description": does} for id, does in MODES.items()]
    return {"currentModeId": details.mode or "ask", "availableModes": offered}


def model_of(details: Details) -> str | None:
    """As `--model` takes it."""
    model = details.model
    return (model.name or f"{model.server}/{model.model}") if model else None


def menus(details: Details, models: list[Json]) -> list[Json]:
    """`models` are the rows of `models.status`."""
    choices: dict[str, tuple[str, str]] = {id: (id.title(), does) for id, does in MODES.items()}
    found = [_menu("mode", "mode", details.mode or "ask", choices)]
    if details.model and (current := model_of(details)):
        offered = {row["name"]: _labels(row) for row in models}
        offered.setdefault(current, (current, ""))
        found.append(_menu("model", "model", current, offered))
        if efforts := next((row["efforts"] for row in models if row["name"] == current), None):
            effort = details.model.effort or USUAL_EFFORT
            offered = {name: (name, "") for name in (USUAL_EFFORT, *efforts, effort)}
            found.append(_menu("effort", "thought_level", effort, offered))
    return found


def _labels(row: Json) -> tuple[str, str]:
    name = row["model"] if row["name"] == CONTROL else row["name"]
    return name, row["description"] or f"{row['model']} at {row['host']}"


def _menu(id: str, category: str, current: str, choices: dict[str, tuple[str, str]]) -> Json:
    options = [
        {"value": value, "name": name, "description": description or None}
        for value, (name, description) in choices.items()
    ]
    head = {"id": id, "name": id.title(), "category": category, "type": "select"}
    return head | {"currentValue": current, "options": options}
