"""The services that examples/policy-services asks: OPA itself, and stand-ins for the other four.

Each lets the agent `support` refund the order A-1, and not B-7. A stand-in holds every request and answer against the
description in the vendor's own package, and `ask` puts the example's question through that package's client.
"""

import json
import os
import re
import traceback
from urllib.parse import parse_qsl

import botocore.session
import openfga_sdk
import permit.sync
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.validate import validate_parameters
from openfga_sdk.credentials import CredentialConfiguration
from openfga_sdk.sync import ApiClient
from openfga_sdk.sync.open_fga_api import OpenFgaApi
from openfga_sdk.validation import is_well_formed_ulid_string
from permit.enforcement.interfaces import ResourceInput, UserInput

from payments import Handler, Server
from support import EXAMPLES, free_port

FOLDER = EXAMPLES / "policy-services"
SECRET = "the/right+secret="


class Service:
    """Has its address from the first, but nothing listens there until `start`."""

    def __init__(self, spawn, cleanup):
        self._spawn, self._cleanup = spawn, cleanup
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"


class Opa(Service):
    name, folder = "OPA", "opa"

    def edits(self):
        return {"http://127.0.0.1:8181": self.url}

    def env(self, secret):
        return {}

    def start(self, rules=FOLDER / "opa/refunds.rego"):
        # Only the debug log says when it listens.
        options = ["--addr", f"127.0.0.1:{self.port}", "--skip-version-check", "--log-level", "debug"]
        self._spawn(os.environ.get("OPA_BIN", "opa"), "run", "--server", *options, rules).expect("Server initialized")


class StandIn(Service):
    content_type = "application/json"

    def start(self):
        # The path and the parsed body of each request.
        self.requests = []
        self.statuses = []
        self.departures = []
        self._cleanup.callback(self._assert_no_departures)
        self._cleanup.enter_context(Server(_Exchange, self.port)).stand_in = self

    def _assert_no_departures(self):
        assert not self.departures, "\n".join(self.departures)

    def read(self, request):
        assert request.headers.get_all("Content-Type") == [self.content_type]
        self.requests.append((request.path, json.loads(request.content)))
        return self.requests[-1][1]


class _Exchange(Handler):
    def do_POST(self):
        stand_in, self.content = self.server.stand_in, self.body()
        try:
            status, answer = stand_in.answer(self)
        except Exception:
            # Raised on this thread, it would only look to the gate like an outage.
            stand_in.departures.append(traceback.format_exc())
            status, answer = 500, {}
        stand_in.statuses.append(status)
        self.answer(status, json.dumps(answer).encode(), {"Content-Type": stand_in.content_type})


def fga_model(value, name):
    """The value as that type of OpenFGA's API. The generated models check for missing fields, and nothing else."""
    if plain := {"str": str, "bool": bool, "object": dict}.get(name):
        assert type(value) is plain, f"{value!r} is no {name}"
        return value
    model = getattr(openfga_sdk, name)
    if hasattr(model, "allowable_values"):
        assert value in model.allowable_values
        return value
    fields = {key: field for field, key in model.attribute_map.items()}
    return model(**{fields[key]: fga_model(inner, model.openapi_types[fields[key]]) for key, inner in value.items()})


class OpenFga(StandIn):
    name, folder = "OpenFGA", "openfga"
    store = "01ARZ3NDEKTSV4RRFFQ69G5FAV"
    token = SECRET

    def edits(self):
        return {"http://127.0.0.1:8080": self.url}

    def env(self, secret):
        return {"FGA_API_TOKEN": secret}

    def answer(self, request):
        assert is_well_formed_ulid_string(re.fullmatch("/stores/(.*)/check", request.path)[1])
        key = fga_model(self.read(request), "CheckRequest").tuple_key
        if request.headers["Authorization"] == f"Bearer {self.token}":
            allowed = (key.user, key.relation, key.object) == ("agent:support", "can_refund", "order:A-1")
            status, model, answer = 200, "CheckResponse", {"allowed": allowed, "resolution": ""}
        else:
            status, model, answer = 403, "ForbiddenResponse", {"code": "forbidden", "message": "The token is not valid"}
        fga_model(answer, model)
        return status, answer

    def credentials(self):
        return openfga_sdk.credentials.Credentials("api_token", CredentialConfiguration(api_token=SECRET))

    def ask(self, order_id, amount):
        config = openfga_sdk.Configuration(api_url=self.url, store_id=self.store, credentials=self.credentials())
        key = openfga_sdk.CheckRequestTupleKey("agent:support", "can_refund", f"order:{order_id}")
        with ApiClient(config) as client:
            check = openfga_sdk.CheckRequest(key, consistency="HIGHER_CONSISTENCY")
            return OpenFgaApi(client).check(check).allowed


class Auth0Fga(OpenFga):
    name, folder = "Auth0 FGA", "auth0-fga"
    token = "an-access-token"
    audience = "https://api.us1.fga.dev/"

    def edits(self):
        return {"https://auth.fga.dev": self.url, f"{self.audience}stores": f"{self.url}/stores"}

    def env(self, secret):
        return {"FGA_CLIENT_SECRET": secret}

    def answer(self, request):
        if request.path != "/oauth/token":
            return super().answer(request)
        assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        assert "Authorization" not in request.headers
        form = dict(parse_qsl(request.content.decode(), strict_parsing=True))
        self.requests.append((request.path, form))
        assert (form["grant_type"], form["audience"]) == ("client_credentials", self.audience)
        if (form["client_id"], form["client_secret"]) != ("your-client-id", SECRET):
            return 401, {"error": "invalid_client"}
        return 200, {"access_token": self.token, "token_type": "Bearer", "expires_in": 86400}

    def credentials(self):
        client = CredentialConfiguration("your-client-id", SECRET, api_audience=self.audience, api_issuer=self.url)
        return openfga_sdk.credentials.Credentials("client_credentials", client)


def assert_fits_amazon(value, shape):
    validate_parameters(value, shape)
    _assert_constraints(value, shape)


def _assert_constraints(value, shape):
    """Those that botocore leaves to the server."""
    if shape.type_name == "structure":
        for key, inner in value.items():
            _assert_constraints(inner, shape.members[key])
    elif shape.type_name == "map":
        for inner in value.values():
            _assert_constraints(inner, shape.value)
    elif shape.type_name == "list":
        for inner in value:
            _assert_constraints(inner, shape.member)
    elif shape.type_name == "string":
        assert not shape.enum or value in shape.enum
        assert re.fullmatch(shape.metadata.get("pattern", ".*"), value)
        assert len(value) <= shape.metadata.get("max", len(value))


class VerifiedPermissions(StandIn):
    name, folder = "Verified Permissions", "verified-permissions"
    region, key_id = "eu-west-1", "AKIDEXAMPLE"

    def __init__(self, spawn, cleanup):
        super().__init__(spawn, cleanup)
        self._session = botocore.session.Session()
        self._model = self._session.get_service_model("verifiedpermissions")
        self.content_type = f"application/x-amz-json-{self._model.metadata['jsonVersion']}"
        self.session_token = None
        self.errors = []

    def edits(self):
        return {f"https://{self._model.endpoint_prefix}.{self.region}.amazonaws.com": self.url}

    def env(self, secret):
        session = {"AWS_SESSION_TOKEN": self.session_token} if self.session_token else {}
        return {"AWS_ACCESS_KEY_ID": self.key_id, "AWS_SECRET_ACCESS_KEY": secret, **session}

    def answer(self, request):
        operation = self._model.operation_model("IsAuthorized")
        assert {"method": request.command, "requestUri": request.path} == operation.http
        assert request.headers["X-Amz-Target"] == f"{self._model.metadata['targetPrefix']}.{operation.name}"
        query = self.read(request)
        assert_fits_amazon(query, operation.input_shape)
        if not self._is_signed(request):
            error, answer = self._model.shape_for("AccessDeniedException"), {"message": "The signature does not match"}
            assert_fits_amazon(answer, error)
            return 400, {"__type": error.name, **answer}
        asked = (query["principal"]["entityId"], query["action"]["actionId"], query["resource"]["entityId"])
        allowed = asked == ("support", "refund", "A-1")
        answer = {
            "decision": "ALLOW" if allowed else "DENY",
            "determiningPolicies": [{"policyId": "assigned-orders"}] if allowed else [],
            "errors": self.errors,
        }
        assert_fits_amazon(answer, operation.output_shape)
        return 200, answer

    def _is_signed(self, request):
        scope, names, signature = re.fullmatch(
            "AWS4-HMAC-SHA256 Credential=(.+), ?SignedHeaders=(.+), ?Signature=(.+)", request.headers["Authorization"]
        ).groups()
        signed = {name: request.headers[name] for name in names.split(";")}
        assert {"host", *(name for name in map(str.lower, request.headers) if name.startswith("x-amz-"))} <= set(signed)
        assert request.headers["X-Amz-Security-Token"] == self.session_token
        copy = AWSRequest(request.command, self.url + request.path, signed, request.content)
        copy.context["timestamp"] = request.headers["X-Amz-Date"]
        signer = SigV4Auth(Credentials(self.key_id, SECRET), self._model.signing_name, self.region)
        assert scope == signer.scope(copy)
        return signature == signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)

    def ask(self, order_id, amount):
        client = self._session.create_client(
            "verifiedpermissions",
            self.region,
            endpoint_url=self.url,
            aws_access_key_id=self.key_id,
            aws_secret_access_key=SECRET,
            aws_session_token=self.session_token,
            config=Config(proxies={}, defaults_mode="standard"),
        )
        self._cleanup.callback(client.close)
        answer = client.is_authorized(
            policyStoreId="your-policy-store-id",
            principal={"entityType": "Shop::Agent", "entityId": "support"},
            action={"actionType": "Shop::Action", "actionId": "refund"},
            resource={"entityType": "Shop::Order", "entityId": order_id},
            context={"contextMap": {"amount": {"long": amount}}},
        )
        return answer["decision"] == "ALLOW"


class Permit(StandIn):
    name, folder = "Permit.io", "permit"

    def edits(self):
        return {"https://cloudpdp.api.permit.io": self.url}

    def env(self, secret):
        return {"PERMIT_API_KEY": secret}

    def answer(self, request):
        assert request.path == "/allowed"
        query = self.read(request)
        assert set(query) == {"user", "action", "resource", "context"}
        # The models drop an unknown field and convert a wrong type, so what they give back must be what came.
        for model, part in [(UserInput, query["user"]), (ResourceInput, query["resource"])]:
            assert model(**part).dict(exclude_unset=True) == part
        if request.headers["Authorization"] != f"Bearer {SECRET}":
            return 401, {"detail": "Invalid token"}
        asked = (query["user"]["key"], query["action"], query["resource"]["type"], query["resource"]["key"])
        return 200, {"allow": asked == ("support", "refund", "order", "A-1")}

    def ask(self, order_id, amount):
        client = permit.sync.Permit(token=SECRET, pdp=self.url, api_url=self.url)
        return client.check("support", "refund", f"order:{order_id}")
