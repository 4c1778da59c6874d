"""Rules: settings for many streams at once."""

from fastapi import APIRouter
from msgspec.structs import asdict

from eigenstream_service.access import ADMIN, READ
from eigenstream_service.names import Name
from eigenstream_service.route_kinds import DocumentRoute
from eigenstream_service.schemas.streams import Rule, RuleApplied, RuleList, StoredRule
from eigenstream_service.service import ServiceParam
from eigenstream_store import rules
from eigenstream_store.errors import NotFoundError

router = APIRouter(tags=["Rules"], route_class=DocumentRoute)


@router.get("/v1/rules", dependencies=[READ])
async def list_rules(service: ServiceParam) -> RuleList:
    stored = await service.store.rules.all()
    return RuleList(rules=[StoredRule(name=name, **asdict(rule)) for name, rule in stored.items()])


@router.put("/v1/rules/{name}", dependencies=[ADMIN])
async def put_rule(service: ServiceParam, name: Name, rule: Rule) -> RuleApplied:
    """Give settings to every stream that matches, now and in future.

    Rules apply in the order of their names, and a stream's own settings come last. Labels and maintenance
    windows add up.
    """
    stored = rules.Rule(rule.pattern, rule.labels, rule.settings.model_dump(mode="json", exclude_unset=True))
    await service.catalog.check_rules(await service.store.rules.all() | {name: stored})
    start = rule.settings.start_from
    await service.store.rules.put(name, stored, await service.catalog.start_file(start) if start else None)
    return RuleApplied(streams_changed=await service.catalog.apply_rules())


@router.delete("/v1/rules/{name}", dependencies=[ADMIN])
async def delete_rule(service: ServiceParam, name: Name) -> RuleApplied:
    existed = await service.store.rules.delete(name)
    changed = await service.catalog.apply_rules()  # also after a first attempt that was cut short
    if not existed:
        raise NotFoundError(f'There is no rule "{name}".')
    return RuleApplied(streams_changed=changed)
