consumer: billing-invoicer
team: billing
description: Writes an invoice for each order, and marks it paid.
reads:
  - contract: orders.created
    version: 1
    fields: [order_id, email, total, currency]
  - contract: payments.captured
    version: 1
    fields: [order_id, amount_minor, currency, captured_at]
