"""Answers partners' requests for quotes, until it is ended."""

from http import HTTPStatus
from urllib.error import HTTPError

import gateway

gateway.register("sales", "RESPONDER.REQUEST")

for request in gateway.messages("sales"):
    if request["fields"]["operationType"] != "notify":
        quote = b"Quote for " + gateway.payload(request) + b": 3.85 EUR"
        try:
            gateway.publish("RESPONDER.RESPONSE", quote, closure=request["fields"]["closure"])
        except HTTPError as error:
            too_late = error.code == HTTPStatus.CONFLICT
            if not too_late:
                raise
    gateway.confirm("sales", request)
