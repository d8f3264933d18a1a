"""The closed sets of a run. Each value is the word that recordings and the JSON report use."""

from enum import StrEnum


class Engine(StrEnum):
    """In the order of a run's sides."""

    VANILLA = "vanilla"
    MITOGEN = "mitogen"

    @property
    def side(self) -> int:
        return int(self is Engine.MITOGEN)


class Mode(StrEnum):
    SHADOW = "shadow"
    REHEARSE = "rehearse"
    TWIN = "twin"
    OFF = "off"
    DIFF = "diff"

    @property
    def processes(self) -> int:
        """How many ansible-playbook processes a run has."""
        return 2 if self is Mode.TWIN else 1

    @property
    def predicts(self) -> bool:
        """Whether one engine is live, and the other's settings are worked out beside it."""
        return self in (Mode.SHADOW, Mode.REHEARSE)


class RunState(StrEnum):
    #: A recording that was left at this was cut short.
    RUNNING = "running"
    FINISHED = "finished"
    STOPPED = "stopped"


class Severity(StrEnum):
    PROBLEM = "problem"
    NOTE = "note"


class Certainty(StrEnum):
    """Of a finding's cause."""

    #: The evidence proves it.
    SHOWN = "shown"
    #: It fits the evidence, and others could.
    LIKELY = "likely"
    UNKNOWN = "unknown"


class Depth(StrEnum):
    """How far one task on one host was compared."""

    #: It used no connection, so neither engine took part.
    CONTROLLER = "controller"
    #: Its result came from an earlier recording.
    REPLAYED = "replayed"
    #: It used a connection, and was not compared.
    UNSEEN = "unseen"
    SETTINGS = "settings"
    #: Its module really ran under both sides.
    RESULTS = "results"
