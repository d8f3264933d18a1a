sites:
  - {name: shop, port: 8001}
  - {name: blog, port: 8002}
