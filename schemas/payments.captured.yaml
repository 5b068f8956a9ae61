contract_id: payments.captured
version: 1.0.0
owner: payments-team
description: The payment provider confirmed that money was taken for an order.

key: order_id
schema: payment_captured.proto#example.payments.PaymentCaptured

quality:
  - name: identified
    description: Protobuf reads a missing string as empty, so this is what makes the ids required.
    check: payment_id != '' && order_id != ''
  - name: amount_positive
    description: Refunds have their own topic.
    check: amount_minor > 0
  - name: known_currency
    description: The ledger has accounts only in these currencies.
    field: currency
    lookup: {file: reference/currencies.csv, column: code}
  - name: method_given
    description: Fees are booked by method.
    check: method != 'METHOD_UNSPECIFIED'
  - name: only_last_digits
    description: An event with a whole card number here is refused, and not kept as a dead letter.
    field: card_last4
    check: this.matches('^[0-9]{4}$')
    on_failure: reject
  - name: captured_in_the_past
    description: The ledger books a payment on the day of its capture.
    check: has(message.captured_at) && captured_at <= now + duration('1h')
  - name: captured_once
    description: The provider repeats its callback for up to three days.
    unique: payment_id
    within: 72h

pii:
  card_last4: keep

sla:
  event_time: captured_at
  freshness: 30 minutes
  availability: 99.99%

metadata:
  domain: finance
  classification: restricted
  runbook: https://runbooks.example.com/payments-captured

examples:
  - payment_id: PAY-70000001
    order_id: ORD-10000001
    amount_minor: 5980
    currency: EUR
    method: CARD
    card_last4: '4242'
    captured_at: 2025-03-14T09:27:10Z
