mirror:
  host: deb.example.org
  port: 80
suite: stable
