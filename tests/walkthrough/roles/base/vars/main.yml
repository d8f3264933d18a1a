# Left over from the days when the shop ran as root.
app_port: 80
