web_config: "{{ app_root }}/app.conf"
