consumer: warehouse-picker
team: fulfilment
description: Turns orders into picking lists.
reads:
  - contract: orders.created
    version: 1
    fields: [order_id, 'items[].sku', 'items[].quantity']
