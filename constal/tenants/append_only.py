from typing import Any

from django.db.backends.ddl_references import Statement, Table
from django.db.models import BaseConstraint


class AppendOnly(BaseConstraint):
    """Triggers that refuse to change or delete a row. As a constraint, they are part of the table's migration."""

    def constraint_sql(self, model: Any, schema_editor: Any) -> Any:
        table = Table(model._meta.db_table, schema_editor.quote_name)
        templates = self._templates(schema_editor.connection.vendor)
        schema_editor.deferred_sql.extend(Statement(template, table=table) for template in templates)

    def create_sql(self, model: Any, schema_editor: Any) -> Any:
        self.constraint_sql(model, schema_editor)

    def _templates(self, vendor: str) -> list[str]:
        if vendor == "sqlite":
            return [
                f"CREATE TRIGGER IF NOT EXISTS {self.name}_{event} BEFORE {event} ON %(table)s "
                f"BEGIN SELECT RAISE(ABORT, '{self.name}'); END"
                for event in ("update", "delete")
            ]
        return [
            f"CREATE FUNCTION {self.name}() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = '{self.name}'; END $$",
            f"CREATE TRIGGER {self.name} BEFORE UPDATE OR DELETE OR TRUNCATE ON %(table)s "
            f"EXECUTE FUNCTION {self.name}()",
        ]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AppendOnly) and other.name == self.name
