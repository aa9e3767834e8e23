import json

from preping import v1
from preping_solver.coach import Coach


def tool(name, read_only, *required):
    return v1.Tool(name=name, read_only=read_only, parameters_json=json.dumps({"required": required}))


TOOLS = [
    tool("lend", False, "member_id", "barcode"),
    tool("sign_in", False),
    tool("find_member", True, "name"),
    tool("get_member", True, "member_id"),
    tool("shelves", True),
]
COACH = Coach.of(
    v1.Task(tools=["lend"]), TOOLS, v1.Survey(steps=[{"tool": "shelves", "result": '[{"barcode": "B9"}]'}])
)


def lend(result, failed=True):
    return v1.Step(tool="lend", arguments_json='{"member_id": 5, "barcode": "Emma"}', result=result, failed=failed)


def test_it_starts_with_the_target_returns_to_it_and_stops_after_it():
    assert COACH.choices([]) == ["lend"]
    assert COACH.choices([lend("Who are you?"), v1.Step(tool="sign_in")]) == ["lend"]
    assert COACH.choices([lend("Lent.", failed=False)]) == []


def test_a_rejected_value_leads_to_a_lookup_and_any_other_error_to_a_change_of_state():
    assert COACH.choices([lend("No member 5.")]) == ["find_member"]
    assert COACH.choices([lend("Unknown: Emma")]) == ["shelves"]
    assert COACH.choices([lend("Who are you?")]) == ["sign_in", "lend"]
    assert COACH.choices([lend("No member 5."), v1.Step(tool="find_member"), lend("No member 5.")]) == []


def test_a_task_that_names_no_tool_is_not_coached():
    assert Coach.of(v1.Task(), TOOLS, v1.Survey()) is None


def test_an_error_that_names_a_tool_leads_to_it():
    assert COACH.choices([lend("Use shelves to see what member 5 may borrow.")]) == ["shelves"]


def test_it_pins_what_every_tool_needs_and_drops_optional_arguments_after_an_error():
    tools = [tool(name, True, "library") for name in ("lend", "renew", "shelves")]
    survey = v1.Survey(toolset={"tools": tools}, steps=[{"tool": "shelves", "arguments_json": '{"library": "east"}'}])
    coach, schema = (
        Coach.of(v1.Task(tools=["lend"]), tools, survey),
        {"required": ["library"], "properties": {"library": {}, "note": {}}},
    )

    assert coach.narrow("lend", schema, [])["properties"] == {"library": {"const": "east"}, "note": {}}
    assert list(coach.narrow("lend", schema, [lend("Bad note.")])["properties"]) == ["library"]
