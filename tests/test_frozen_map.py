import attrs

import accelsched
from accelsched import FrozenMap, partitions


def test_the_map_of_the_public_annotations_can_be_imported():
    catalog = partitions.Catalog(gpu_types=[], partitions=[], default_route=[], groups={"lab": ["ada"]})
    assert accelsched.__all__ == ["FrozenMap"]
    assert attrs.fields(partitions.Catalog).groups.type == FrozenMap[str, tuple[str, ...]]
    assert {catalog.groups} == {FrozenMap({"lab": ("ada",)})}
