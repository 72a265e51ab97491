"""Speaks Trino's protocol, for versions and faults that the real server of the tests cannot show.

It runs no SQL. What a statement does is up to `on_start`.
"""

import threading

from support.mock_server import MockServer, Reply, Reset


class TrinoStandIn(MockServer):
    def __init__(self, version="434"):
        super().__init__(self._answer)
        self.uri = f"trino://127.0.0.1:{self.port}/lake"
        self.version = version
        self.load = [0, 0, 0, None]  # Running, queued, Sinter's, and the oldest one's age in ms.
        self.on_start = lambda: None
        self.may_finish = threading.Event()
        self.may_finish.set()
        self.has_started = threading.Event()
        self.error = None  # With which statements end.
        self.drops_next_post = False
        self.posted = []  # The requests that brought statements other than probes.
        self.started = []  # The SQL of those that were then fetched.
        self._queries = {}

    def forget(self):
        """As a restart does."""
        self._queries = dict.fromkeys(self._queries)

    def _answer(self, request):
        if request.path == "/v1/info":
            return Reply(body={"nodeVersion": {"version": self.version}, "starting": False})
        if request.method == "POST":
            return self._accept_statement(request)
        *_, query_id, page = request.path.split("/")
        if self._queries.get(query_id) is None:
            return Reply(404, "Query not found")
        if request.method == "DELETE":
            self._queries[query_id]["error"] = {"message": "canceled", "errorName": "USER_CANCELED"}
            return Reply(204)
        return self._page(query_id, int(page))

    def _accept_statement(self, request):
        query_id, sql = f"q{len(self._queries)}", request.body.decode()
        is_probe = request.headers["x-trino-source"] == "sinter-probe"
        self._queries[query_id] = {"sql": sql, "is_probe": is_probe}
        if not is_probe:
            self.posted.append(request)
            if self.drops_next_post:
                self.drops_next_post = False
                raise Reset
        return self._link(query_id, 0)

    def _link(self, query_id, page):
        # A proxy in front of Trino often gets the host wrong.
        link = f"http://127.0.0.1:{self.port}0000/v1/statement/{query_id}/{page}"
        return Reply(body={"id": query_id, "nextUri": link, "stats": {"state": "RUNNING"}})

    def _page(self, query_id, page):
        query = self._queries[query_id]
        if query["is_probe"]:
            answers = {"count_if": [self.load], "$snapshots": [[1]], "": []}
            rows = next(rows for word, rows in answers.items() if word in query["sql"])
            return Reply(body={"id": query_id, "data": rows})
        if not query.get("has_started"):
            query["has_started"] = True
            self.started.append(query["sql"])
            self.query_id = query_id
            self.on_start()
            self.has_started.set()
        if error := query.get("error", self.error):
            return Reply(body={"id": query_id, "error": error})
        if self.may_finish.wait(0.05):
            return Reply(body={"id": query_id})
        return self._link(query_id, page + 1)
