"""Asks a partner for a quote, and prints the reply: initiator.py PARTNER TEXT"""

import sys
import uuid

import gateway

partner, text = sys.argv[1:]
# Made here, so that publishing again after a failure would send nothing twice.
transaction = str(uuid.uuid4())

gateway.register("buyer", "INITIATOR.RESPONSE")
gateway.publish("INITIATOR.REQUEST", text.encode(), toTp=partner, operationID="Orders/1.0/Quote",
                transactionID=transaction)

for outcome in gateway.messages("buyer"):
    reply, fields = gateway.payload(outcome), outcome["fields"]
    gateway.confirm("buyer", outcome)
    if fields["transactionID"] == transaction:
        if fields["statusCode"] != "200":
            sys.exit(fields["statusMsg"])
        print(reply.decode())
        break
