app_port: 8000
