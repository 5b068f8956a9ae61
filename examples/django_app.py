"""A Django project in one file. Run it with `python examples/django_app.py runserver`."""

import json

from django.conf import settings
from django.core.management import execute_from_command_line
from django.http import HttpRequest, JsonResponse
from django.urls import path
from django.views.decorators.http import require_POST

from gatekeeper import GatekeeperError, SyncGatekeeper

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["localhost", "127.0.0.1"])

# It connects on first use, and again in each forked worker. At exit it waits for events in flight.
gate = SyncGatekeeper(producer="storefront")


@require_POST
def record_view(request: HttpRequest) -> JsonResponse:
    try:
        receipt = gate.publish("pages.viewed", json.loads(request.body))
    except ValueError:
        return JsonResponse({"error": "the body is not JSON"}, status=400)
    except GatekeeperError as error:
        answer = {"outcome": error.outcome, "violations": [str(violation) for violation in error.violations]}
        return JsonResponse(answer, status=503 if error.retriable else 422 if error.violations else 500)
    return JsonResponse({"event_id": receipt.event_id}, status=201)


urlpatterns = [path("views", record_view)]

if __name__ == "__main__":
    execute_from_command_line()
