app_name: shop
app_port: 8080
app_root: out
