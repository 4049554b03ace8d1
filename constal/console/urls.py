from typing import Any

app_name = "console"
urlpatterns: list[Any] = []
sockets: list[Any] = []
