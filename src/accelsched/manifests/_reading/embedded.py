"""The YAML text inside a ConfigMap: the one place where the library needs a YAML parser."""

from accelsched.errors import InvalidInputError
from accelsched.manifests._reading.fields import Fields

MAX_LENGTH = 2**16


def open_embedded(config_map: Fields, key: str) -> Fields:
    """One entry of a ConfigMap's `data`, parsed. After a fault, which is noted, it is empty."""
    text, source = config_map.mapping("data")[key], f"{config_map.source}: {key}"
    cause = f"is longer than {MAX_LENGTH} characters"
    try:
        from accelsched._yaml import load_yaml

        if len(text) <= MAX_LENGTH:
            documents = [data for _, data in load_yaml(text, key) if data]
            if len(documents) <= 1:
                return config_map.reading.open(documents[0] if documents else {}, source)
            cause = "has more than one YAML document"
    except ImportError:
        cause = "reading it needs PyYAML: install accelsched[cli], or give the Configuration as a document"
    except InvalidInputError as error:
        cause = str(error)
    config_map.fault(f"data[{key}]", "unreadable", cause)
    return config_map.reading.open({}, source)
