"""Groups: one pooled PCA over many streams."""

import numpy as np
from fastapi import APIRouter, Response

from eigenstream.fleet.pool import MAX_MEMBERS, Pool
from eigenstream.fleet.space import Space
from eigenstream_service.access import ADMIN, READ
from eigenstream_service.names import LabelFilter, Name
from eigenstream_service.route_kinds import DocumentRoute
from eigenstream_service.schemas.groups import (
    Group,
    GroupComponents,
    GroupDefinition,
    GroupList,
    GroupMembers,
    describe_members,
)
from eigenstream_service.service import Service, ServiceParam
from eigenstream_service.tables import Format, render, table_responses
from eigenstream_store.errors import ConflictError
from eigenstream_store.groups import Definition, GroupRecord, Groups
from eigenstream_store.streams import StreamFilter

router = APIRouter(prefix="/v1/groups", tags=["Groups"], route_class=DocumentRoute)


@router.get("", dependencies=[READ], **table_responses(GroupList))
async def list_groups(service: ServiceParam, format: Format = "json") -> Response:
    return render(GroupList(groups=[*map(Group.of, await _groups(service).all())]), format)


@router.get("/{name}", dependencies=[READ])
async def get_group(service: ServiceParam, name: Name) -> Group:
    return Group.of(await _groups(service).get(name))


@router.put("/{name}", dependencies=[ADMIN])
async def put_group(service: ServiceParam, name: Name, definition: GroupDefinition) -> Group:
    """A new group, or one whose definition changes, starts from the rows that its members still keep."""
    await _groups(service).put(name, Definition(**definition.model_dump()))
    return await get_group(service, name)


@router.delete("/{name}", dependencies=[ADMIN], status_code=204)
async def delete_group(service: ServiceParam, name: Name) -> None:
    """Its members are not touched."""
    await _groups(service).delete(name)


@router.get("/{name}/components", dependencies=[READ], **table_responses(GroupComponents))
async def get_group_components(service: ServiceParam, name: Name, format: Format = "json") -> Response:
    group, pool, space = await _open(service, name)
    arrays = ("mean", "scale", "components", "loadings", "explained_variance", "explained_variance_ratio")
    reply = GroupComponents(
        version=group.status.version,
        rows_learned=pool.rows_learned,
        features=space.features,
        counters=[feature for feature in space.features if feature in pool.counters],
        **{array: getattr(space, array).tolist() for array in arrays},
    )
    return render(reply, format)


@router.get("/{name}/members", dependencies=[READ], **table_responses(GroupMembers))
async def get_group_members(
    service: ServiceParam, name: Name, labels: LabelFilter, format: Format = "json"
) -> Response:
    """Each member's place in the common space. Labels narrow the list, and not the peers."""
    group, pool, space = await _open(service, name)
    streams = service.store.streams
    found = await streams.get_many(
        await streams.names(StreamFilter(labels=group.definition.labels), MAX_MEMBERS)
    )

    def answer() -> Response:
        records = [record for record in found if record.generation in pool.places]
        places = pool.member_places([record.generation for record in records], space.features)
        placed = ~np.isnan(places).all(axis=1)
        members = describe_members(space, [records[row] for row in np.flatnonzero(placed)], places[placed])
        reply = GroupMembers(
            version=group.status.version,
            features=space.features,
            explained_variance_ratio=space.explained_variance_ratio.tolist(),
            members=[member for member in members if labels.items() <= member.labels.items()],
        )
        return render(reply, format)

    return await service.offload(answer)


def _groups(service: Service) -> Groups:
    return Groups(service.store.connection)


async def _open(service: Service, name: str) -> tuple[GroupRecord, Pool, Space]:
    group = await _groups(service).get(name, with_pool=True)
    pool = Pool.from_bytes(group.pool) if group.pool else Pool()
    if pool.space is None:
        wanted = (
            "the features that it names" if group.definition.features else "features that most of them have"
        )
        raise ConflictError(
            f'Group "{name}" has learned nothing yet. It has found {group.status.members:,} members, and needs '
            f"a few rows of theirs with {wanted}. Check its definition, or ask again in a few seconds."
        )
    return group, pool, pool.space
