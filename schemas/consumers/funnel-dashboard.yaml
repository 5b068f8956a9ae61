consumer: funnel-dashboard
team: analytics
description: Shows how many visits end in an order.
reads:
  - contract: pages.viewed
    version: 1
    fields: [session_id, url, device, viewed_at]
  - contract: orders.created
    version: 1
    fields: [channel, total, created_at]
