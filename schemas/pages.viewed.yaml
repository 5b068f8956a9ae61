contract_id: pages.viewed
version: 1.0.0
owner: web-team
description: A visitor opened a page of the shop.

key: session_id
schema: page_viewed.json

quality:
  - name: own_site
    description: Copies of our pages on other hosts send events too.
    field: url
    check: this.startsWith('https://shop.example.com/')
  - name: plausible_time
    description: The time comes from the visitor's clock, which may be far off.
    field: viewed_at
    check: timestamp(this) >= timestamp('2020-01-01T00:00:00Z') && timestamp(this) <= now + duration('24h')
  - name: loaded_in_time
    description: Slow pages are counted, and still published.
    field: load_ms
    check: this < 10000
    on_failure: warn
  - name: timings_present
    description: If most views lack a timing, the measuring script is broken.
    window: 15m
    field: load_ms
    null_rate: {max: 0.5}

pii:
  ip_address: keep

sla:
  event_time: viewed_at
  freshness: 5 minutes
  availability: 99%
  volume: {min: 100, per: 1h}

metadata:
  domain: marketing
  classification: internal
  runbook: https://runbooks.example.com/pages-viewed

examples:
  - session_id: 0b9f6a52-7c1e-4d3a-9e55-2f8a1c6d4b70
    url: https://shop.example.com/kitchen/kettles
    device: mobile
    ip_address: 192.0.2.17
    load_ms: 840
    viewed_at: 2025-03-14T09:21:05Z
