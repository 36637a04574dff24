import uuid

import jsonschema
import pytest

from remora.models import catalog
from remora.rem_store.rem import Rem
from remora.service.a1.shapes import STEERING, TARGET
from support.street import TASKS, request, serving

TYPES = "/A1-P/v2/policytypes"
ENFORCED = {"enforceStatus": "ENFORCED"}
each_task = pytest.mark.parametrize("task", TASKS)


def not_enforced(reason):
    return {"enforceStatus": "NOT_ENFORCED", "enforceReason": reason}


def steering(ue_id, **ncis):
    resources = [
        {"preference": word, "cellIdList": [{"plmnId": {"mcc": "001", "mnc": "01"}, "cId": {"ncI": n}} for n in cells]}
        for word, cells in ncis.items()
    ]
    return {"scope": {"ueId": ue_id}, "tspResources": resources}


def target(ue_id, **objectives):
    return {"scope": {"ueId": ue_id}, "ueLevelObjectives": objectives}


@pytest.fixture
def ue_id():
    return uuid.uuid4().hex[:16]


@pytest.fixture
def put(controller):
    """Puts a policy, and returns a function that reads its status."""

    def put(policy):
        path = f"{TYPES}/{STEERING if 'tspResources' in policy else TARGET}/policies/{uuid.uuid4()}"
        assert controller.http.put(path, json=policy).status_code == 201
        return lambda: controller.http.get(f"{path}/status").json()

    return put


def bound(task, network, ue_id, **size):
    """A request in which the policy's UE is u2, which stands beside c1."""
    body = request(task, network, **size)
    body["ues"][2]["ran_ue_id"] = ue_id.upper()
    return body


def test_a_policy_is_created_replaced_kept_over_a_restart_and_deleted(serve, db_url, ue_id):
    controller, path = serve(db_url), f"{TYPES}/{STEERING}/policies/my%20policy"
    created = controller.http.put(path, json=steering(ue_id, SHALL=[100]))
    assert (created.status_code, created.headers["location"]) == (201, path)
    assert controller.http.put(path, json=steering(ue_id, SHALL=[102])).status_code == 200
    controller.stop()
    controller.start()
    assert serving(controller.decide(bound("muting", "any", ue_id)))["u2"] == "c2"
    assert controller.http.get(path).json() == steering(ue_id, SHALL=[102])
    assert controller.http.get(f"{TYPES}/{STEERING}/policies").json() == ["my policy"]
    assert controller.http.get(f"{TYPES}/{TARGET}/policies").json() == []
    assert controller.http.delete(path).status_code == 204
    assert serving(controller.decide(bound("muting", "any", ue_id)))["u2"] != "c2"
    for gone in (controller.http.get(path), controller.http.get(f"{path}/status"), controller.http.delete(path)):
        assert (gone.status_code, gone.json()["status"]) == (404, 404)


def test_each_type_gives_the_schemas_of_its_policies_and_statuses(controller, ue_id):
    assert controller.http.get(TYPES).json() == [STEERING, TARGET]
    assert controller.http.get(f"{TYPES}/ORAN_Other_1.0.0").status_code == 404
    for type_id, policy in {STEERING: steering(ue_id, FORBID=[1]), TARGET: target(ue_id, dlThroughput=1)}.items():
        schemas = controller.http.get(f"{TYPES}/{type_id}").json()
        jsonschema.validate(policy, schemas["policySchema"])
        jsonschema.validate(not_enforced("OTHER_REASON"), schemas["statusSchema"])
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(policy | {"scope": {"ueId": "7"}}, schemas["policySchema"])


@pytest.mark.parametrize(
    ("type_id", "policy", "place"),
    [
        (STEERING, steering("not hex", FORBID=[1]), "scope.ueId"),
        (STEERING, steering("0" * 16, FORBID=[2**36]), "cId.ncI"),
        (STEERING, steering("0" * 16, MUST=[1]), "preference"),
        (STEERING, steering("0" * 16), "tspResources"),
        (STEERING, target("0" * 16, dlThroughput=1), "tspResources"),
        (TARGET, target("0" * 16, dlThroughput=-1), "dlThroughput"),
        (TARGET, target("0" * 16, dlThroughtput=1), "did you mean `dlThroughput`"),
        (TARGET, target("0" * 16), "ueLevelObjectives"),
    ],
)
def test_a_bad_policy_gets_400_with_problem_details(controller, type_id, policy, place):
    response = controller.http.put(f"{TYPES}/{type_id}/policies/bad", json=policy)
    assert (response.status_code, response.headers["content-type"]) == (400, "application/problem+json")
    assert place in response.json()["detail"]
    assert controller.http.get(f"{TYPES}/{type_id}/policies/bad").status_code == 404


@each_task
@pytest.mark.parametrize("cell", [0, 1, 2])
def test_shall_puts_the_ue_on_the_cell_and_keeps_that_cell_on(controller, network, put, ue_id, task, cell):
    status = put(steering(ue_id, SHALL=[100 + cell]))
    answer = controller.decide(bound(task, network, ue_id))
    assert serving(answer)["u2"] == f"c{cell}"
    assert f"c{cell}" not in answer["muted_cells"]
    assert (status(), answer["source"], answer["warnings"]) == (ENFORCED, "model", [])


@each_task
def test_forbid_never_mutes_the_only_allowed_cell(controller, network, put, ue_id, task):
    body = request(task, network)
    body["ues"] = body["ues"][:2]
    body["ues"][0]["id"] = ue_id
    assert "c2" in controller.decide(body)["muted_cells"] or task == "muting"
    status = put(steering(ue_id, FORBID=[100, 101]))
    answer = controller.decide(body)
    assert serving(answer)[ue_id] == "c2"
    assert "c2" not in answer["muted_cells"]
    assert status() == ENFORCED


@each_task
def test_a_ue_whose_every_cell_is_forbidden_gets_none(controller, network, put, ue_id, task):
    status = put(steering(ue_id, FORBID=[100, 101, 102]))
    answer = controller.decide(bound(task, network, ue_id))
    assert (answer["unmet"], status()) == ([{"ue": "u2", "reason": "out_of_coverage"}], ENFORCED)


@each_task
def test_a_shall_that_would_cut_its_ue_off_gives_way_until_it_can_hold(controller, network, put, ue_id, task):
    status, body = put(steering(ue_id, SHALL=[102])), bound(task, network, ue_id)
    del body["ues"][2]["path_loss_db"]["c2"]
    answer = controller.decide(body)
    assert "u2" in serving(answer)
    assert "not enforced" in answer["warnings"][0]
    assert status() == not_enforced("OTHER_REASON")
    controller.decide(bound(task, network, ue_id))
    assert status() == ENFORCED


@pytest.mark.parametrize("preference", ["SHALL", "FORBID"])
def test_steering_is_not_enforced_where_the_cells_have_no_nci(controller, network, put, ue_id, preference):
    status, body = put(steering(ue_id, **{preference: [101]})), bound("muting", network, ue_id)
    for cell in body["cells"]:
        del cell["nci"]
    assert "u2" in serving(controller.decide(body))
    assert status() == not_enforced("STATEMENT_NOT_APPLICABLE")


def test_what_cannot_be_enforced_is_accepted_and_says_so(put, ue_id):
    in_a_slice = {"scope": {"ueId": ue_id, "sliceId": {"sst": 1, "plmnId": {"mcc": "001", "mnc": "01"}}}}
    assert put(steering(ue_id, PREFER=[1]))() == not_enforced("STATEMENT_NOT_APPLICABLE")
    assert put(steering(ue_id, FORBID=[1], AVOID=[2]))() == not_enforced("STATEMENT_NOT_APPLICABLE")
    assert put(target(ue_id, dlThroughput=1, ulThroughput=1))() == not_enforced("STATEMENT_NOT_APPLICABLE")
    assert put(steering(ue_id, FORBID=[1]) | in_a_slice)() == not_enforced("SCOPE_NOT_APPLICABLE")


def predicted_bps(controller, answer):
    """What the model that answered expects for u2."""
    with Rem.open(controller.db_url) as rem:
        stored = rem.log.get(answer["decision_id"])
    return catalog.shipped(answer["model"]["name"]).predict(stored.report, stored.action)[2]


def test_a_target_in_kbit_per_second_raises_the_floor_of_association(controller, network, put, ue_id):
    body = bound("association", network, ue_id)
    wanted_bps = 1.2 * predicted_bps(controller, controller.decide(body))
    status = put(target(ue_id, dlThroughput=wanted_bps / 1e3))
    assert predicted_bps(controller, controller.decide(body)) >= wanted_bps * (1 - 1e-6)
    assert status() == ENFORCED


def test_a_target_rules_out_the_muting_patterns_that_miss_it(controller, network, put, ue_id):
    body = bound("muting", network, ue_id) | {"limits": {"max_mean_loss": 1, "min_edge_share": 0}}
    for ue in body["ues"]:  # The pico serves u2 alone, and drowns the macro for everyone else.
        ue["path_loss_db"] = {"c0": 115, "c1": 60 if ue["id"] == "u2" else 100}
    body["cells"][0]["antennas"] = body["cells"][0]["max_layers"] = 1
    body["cells"][1]["antennas"] = body["cells"][1]["max_layers"] = 1
    free = controller.decide(body)
    assert "c1" in free["muted_cells"]
    status = put(target(ue_id, dlThroughput=1.5 * predicted_bps(controller, free) / 1e3))
    assert "c1" not in controller.decide(body)["muted_cells"]
    assert status() == ENFORCED


@each_task
def test_a_target_out_of_reach_leaves_the_ue_served_and_is_not_enforced(controller, network, put, ue_id, task):
    status = put(target(ue_id, dlThroughput=1e9))
    assert controller.decide(bound(task, network, ue_id))["unmet"] == []
    assert status() == not_enforced("OTHER_REASON")
