contract_id: orders.created
version: 1.0.0
owner: orders-team
description: A customer placed an order, and it passed checkout. Sent once for each order.

key: order_id
schema: order_created.avsc

quality:
  - name: total_positive
    description: Free orders are promotions, which have their own topic.
    check: total > 0
  - name: known_currency
    description: Billing can invoice only in these currencies.
    field: currency
    lookup: {file: reference/currencies.csv, column: code}
  - name: has_items
    description: Every order has something to ship.
    check: size(items) > 0 && items.all(item, item.quantity > 0)
  - name: plausible_time
    description: Seconds sent as milliseconds would land in January 1970.
    field: created_at
    check: this >= timestamp('2020-01-01T00:00:00Z') && this <= now + duration('1h')
  - name: valid_email
    description: The confirmation must be deliverable.
    field: email
    check: this.isEmail()
  - name: coupon_shape
    description: Older tills send coupons in lower case, which is counted but let through.
    field: coupon
    check: this.matches('^[A-Z0-9]{4,16}$')
    on_failure: warn
  - name: one_event_per_order
    description: A second event would be invoiced a second time.
    unique: order_id
    within: 24h
  - name: basket_size
    description: A mean outside this range usually means cents were sent as whole units.
    window: 1h
    field: total
    mean: {min: 5, max: 1000}

pii:
  email: keep

sla:
  event_time: created_at
  freshness: 15 minutes
  availability: 99.9%
  volume: {min: 10, per: 1h}

metadata:
  domain: commerce
  classification: confidential
  runbook: https://runbooks.example.com/orders-created

examples:
  - order_id: ORD-10000001
    customer_id: C-2041
    email: customer2041@example.com
    currency: EUR
    total: '59.80'
    items:
      - {sku: KETTLE-1L, quantity: 2, unit_price: '29.90'}
    created_at: 2025-03-14T09:26:53Z
