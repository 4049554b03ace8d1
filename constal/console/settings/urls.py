"""A part's address is its path in the manifest, with "+" in place of the name for a new one."""

from django.urls import URLPattern, path, re_path

from constal.console.settings.forms import assistant, bindings, channels, credentials, operations, policy, resources
from constal.console.settings.forms import deployments as deployment_forms
from constal.console.settings.parts import Section
from constal.console.settings.views import (
    articles,
    connections,
    deployments,
    knowledge,
    lists,
    overview,
    parts,
    privacy,
    revisions,
)

SECTIONS = (
    credentials.CREDENTIAL,
    resources.RESOURCE,
    operations.OPERATION,
    deployment_forms.DEPLOYMENT,
    deployment_forms.TOOL,
    bindings.BINDING,
    bindings.ENTRY,
    policy.LOOKUP,
    policy.RULE,
    policy.LIMIT,
    assistant.TOPIC,
    assistant.ROUTE,
    deployment_forms.QUEUE,
    channels.CHANNEL,
)
_CHANGE = "^revisions/(?P<change_id>[0-9]{1,18})/"


def _editing(section: Section) -> URLPattern:
    steps = section.route.split("/")[:-1]
    parents = "/".join(f"<slug:in_{steps[index - 1]}>" if step == "*" else step for index, step in enumerate(steps))
    name = "<path:name>" if section.dotted else "<str:name>"
    return path(f"{parents}/{name}/", parts.edit, {"section": section}, name=section.noun)


app_name = "settings"
urlpatterns = [
    path("", overview.show, name="overview"),
    path("switches/<slug:deployment>/<slug:action>/", overview.switch, name="switch"),
    path("second-admin/", overview.second_admin, name="second_admin"),
    path("export/", overview.export, name="export"),
    path("import/", overview.apply, name="apply"),
    path("credentials/", lists.credentials, name="credentials"),
    path("credentials/<slug:name>/revoke/", connections.revoke, name="revoke"),
    path("resources/", lists.resources, name="resources"),
    path("resources/<slug:name>/test/", connections.test, name="test"),
    path("resources/<str:name>/openapi/", connections.read_operations, {"source": "openapi"}, name="openapi"),
    path("resources/<str:name>/mcp/", connections.read_operations, {"source": "mcp"}, name="mcp"),
    path("deployments/", lists.deployments, name="deployments"),
    path("deployments/<slug:name>/tools/", deployments.tools, name="tools"),
    path("deployments/<slug:name>/bindings/", deployments.bindings, name="bindings"),
    path("deployments/<slug:name>/policy/", deployments.policy, name="policy"),
    path("deployments/<slug:name>/callers/", deployments.callers, name="callers"),
    path("deployments/<slug:name>/assistant/", parts.edit, {"section": assistant.ASSISTANT}, name="assistant"),
    path("knowledge/", knowledge.bases, name="knowledge"),
    path("knowledge/bases/<str:base>/", knowledge.sources, name="base"),
    path("knowledge/bases/<str:base>/remove/", knowledge.delete, name="delete_base"),
    path("knowledge/bases/<str:base>/uploads/", knowledge.upload, name="upload"),
    path("knowledge/bases/<str:base>/sites/", knowledge.site, name="site"),
    path("knowledge/bases/<str:base>/ask/", knowledge.ask, name="ask"),
    path("knowledge/bases/<str:base>/articles/", articles.index, name="articles"),
    path("knowledge/bases/<str:base>/articles/+/", articles.write, name="write_article"),
    path("knowledge/sources/<int:source_id>/", knowledge.source, name="source"),
    path("knowledge/sources/<int:source_id>/refresh/", knowledge.refresh, name="refresh_source"),
    path("knowledge/sources/<int:source_id>/remove/", knowledge.remove, name="remove_source"),
    path("knowledge/articles/<int:article_id>/", articles.edit, name="article"),
    path("knowledge/articles/<int:article_id>/revert/", articles.revert, name="revert_article"),
    path("knowledge/articles/<int:article_id>/staff-only/", articles.mark, {"staff_only": True}, name="staff_article"),
    path("knowledge/articles/<int:article_id>/public/", articles.mark, {"staff_only": False}, name="public_article"),
    path("knowledge/articles/<int:article_id>/remove/", articles.delete, name="delete_article"),
    path("queues/", lists.queues, name="queues"),
    path("channels/", lists.channels, name="channels"),
    path("privacy/", privacy.edit, name="privacy"),
    path("revisions/", revisions.index, name="revisions"),
    re_path(f"{_CHANGE}$", revisions.show, name="change"),
    re_path(f"{_CHANGE}review/$", revisions.review, name="review"),
    re_path(f"{_CHANGE}roll-back/$", revisions.roll_back, name="roll_back"),
    *map(_editing, SECTIONS),
]
