"""A YAML file that is kept as text in a ConfigMap."""

from accelsched.errors import InvalidInputError
from accelsched.manifests._reading.fields import Fields

MAX_LENGTH = 2**20
"""Kubernetes allows no more for a whole ConfigMap."""


def open_embedded(config_map: Fields, key: str, max_length: int = MAX_LENGTH) -> Fields:
    """One entry of a ConfigMap's `data`, parsed. After a fault, which is noted, it is empty."""
    text, source = config_map.mapping("data")[key], f"{config_map.source}: {key}"
    cause = f"is longer than {max_length} characters"
    try:
        from accelsched._yaml import load_yaml

        if len(text) <= max_length:
            documents = [data for _, data in load_yaml(text, key) if data]
            if len(documents) <= 1:
                return config_map.reading.open(documents[0] if documents else {}, source)
            cause = "has more than one YAML document"
    except ImportError:
        cause = "reading it needs PyYAML: install accelsched[cli], or give the entry as a document"
    except InvalidInputError as error:
        cause = str(error)
    config_map.fault(f"data[{key}]", "unreadable", cause)
    return config_map.reading.open({}, source)
