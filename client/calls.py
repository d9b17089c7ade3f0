"""The socket's methods as Python methods. Each has its signature, result and documentation from its declaration."""

import inspect
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import (
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    TypeAlias,
    TypeVar,
    cast,
    get_args,
    get_type_hints,
    overload,
)

from msgspec import Meta

from ..protocol.methods import (
    admin,
    agents,
    bindings,
    compaction,
    hooks,
    imports,
    memory,
    plugins,
    pulls,
    records,
    retention,
    selection,
    sessions,
)
from ..protocol.methods.context import BuildContext
from ..protocol.methods.declaration import Method, Params
from ..protocol.methods.forecast import Forecast
from ..protocol.methods.registry import METHODS
from ..protocol.methods.search import Footprint, Recall, Search
from ..protocol.methods.usage import ReportUsage

P = ParamSpec("P")
R = TypeVar("R")


class _Model(Protocol):
    """A pydantic model, such as the message that OpenAI's client returns."""

    def model_dump(self) -> dict[str, Any]: ...


# A string stands for what the user said.
Message: TypeAlias = str | Mapping[str, Any] | _Model


def flatten_messages(arguments: Sequence[Message | Sequence[Message]]) -> list[Any]:
    """Turn the arguments of `append` into one list, with each string made a message of the user's."""
    messages: list[Any] = []
    for argument in arguments:
        if isinstance(argument, list | tuple):
            messages += cast("Sequence[Any]", argument)
        else:
            messages.append(argument)
    return [{"role": "user", "content": message} if isinstance(message, str) else message for message in messages]


class Blocks:
    """The mark of a class whose calls return their results."""


class Awaits:
    """The mark of a class whose calls are awaited."""


class _Caller(Protocol):
    """A client or a session's handle."""

    def call(self, method: str, /, **params: Any) -> Any: ...


def description_in(hint: Any) -> str:
    """Return the description that a parameter's type hint carries, on itself or else on its arguments."""
    annotations: tuple[object, ...] = getattr(hint, "__metadata__", ())
    for annotation in reversed(annotations):
        if isinstance(annotation, Meta) and annotation.description:
            return annotation.description
    return "".join(description_in(argument) for argument in get_args(hint))


def _parameters(method: Method) -> list[inspect.Parameter]:
    """Return the method's parameters, with their types stripped of `Annotated`."""
    hints = get_type_hints(method.params)
    parameters = inspect.signature(method.params).parameters.values()
    return [parameter.replace(annotation=hints[parameter.name]) for parameter in parameters]


def _docstring(method: Method, parameters: list[inspect.Parameter]) -> str:
    hints = get_type_hints(method.params, include_extras=True)
    paragraphs = [inspect.getdoc(method.params) or ""]
    if parameters:
        lines = [f"    {parameter.name}: {description_in(hints[parameter.name])}" for parameter in parameters]
        paragraphs.append("\n".join(["Args:", *lines]))
    paragraphs.append(f"Returns {method.result}.")
    return "\n\n".join(paragraphs)


class Call(Generic[P, R]):
    """A descriptor that makes a socket method a Python method: plain on a `Blocks` class, async on an `Awaits` one."""

    def __init__(self, declared: Callable[P, Params[R]], without_session: bool = False) -> None:
        self.declared = declared
        method = next(method for method in METHODS.values() if method.params is declared)
        parameters = _parameters(method)
        if without_session:
            parameters = parameters[1:]
        signature = inspect.Signature(parameters)

        def blocking(self: _Caller, *args: Any, **kwargs: Any) -> Any:
            return self.call(method.name, **signature.bind(*args, **kwargs).arguments)

        async def awaited(self: _Caller, *args: Any, **kwargs: Any) -> Any:
            return await blocking(self, *args, **kwargs)

        self._blocking: Any = blocking
        self._awaited: Any = awaited
        # These are for `help()` and for editors.
        self_parameter = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        shown_signature = inspect.Signature([self_parameter, *parameters], return_annotation=method.returns)
        docstring = _docstring(method, parameters)
        for function in (self._blocking, self._awaited):
            function.__signature__ = shown_signature
            function.__doc__ = docstring

    def __set_name__(self, owner: type, name: str) -> None:
        for function in (self._blocking, self._awaited):
            function.__name__ = function.__qualname__ = name

    @overload
    def __get__(self, instance: Blocks, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, instance: Awaits, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __get__(self, instance: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        function = self._awaited if issubclass(owner, Awaits) else self._blocking
        return function.__get__(instance, owner)


def _of_session(declared: Callable[Concatenate[str, P], Params[R]]) -> Call[P, R]:
    """Make a `Call` without the first parameter, `session`, which the handle supplies."""
    return Call[P, R](cast("Any", declared), without_session=True)


class ClientCalls:
    """The methods of both clients: every one that needs no connection of its own, with an underscore for its dot."""

    session_append = Call(sessions.Append)
    session_rewind = Call(sessions.Rewind)
    session_get = Call(sessions.Get)
    session_describe = Call(sessions.Describe)
    session_timeline = Call(sessions.Timeline)
    session_footprint = Call(Footprint)
    session_resolve = Call(sessions.Resolve)
    session_list = Call(sessions.List)
    session_forecast = Call(Forecast)
    folder_list = Call(sessions.ListFolders)
    session_read = Call(sessions.Read)
    session_log = Call(sessions.Log)
    session_archive = Call(sessions.Archive)
    session_restore = Call(sessions.Restore)
    session_clear = Call(sessions.Clear)
    session_title = Call(sessions.Title)
    session_pin = Call(sessions.Pin)
    session_configure = Call(sessions.Configure)
    session_compact = Call(compaction.Compact)
    session_handover = Call(compaction.Handover)
    session_recall = Call(Recall)
    session_import = Call(imports.Import)
    pull_digests = Call(pulls.GetDigests)
    pull_list = Call(pulls.ListChanged)
    pull_compare = Call(pulls.Compare)
    pull_offer = Call(pulls.MakeOffers)
    pull_plan = Call(pulls.Plan)
    pull_abridge = Call(pulls.Abridge)
    pull_store = Call(pulls.Store)
    session_fork = Call(sessions.Fork)
    session_resume = Call(agents.Resume)
    context_build = Call(BuildContext)
    search = Call(Search)
    usage_report = Call(ReportUsage)
    follow_add = Call(agents.Follow)
    follow_remove = Call(agents.Unfollow)
    follow_list = Call(agents.ListFollowed)
    hook_context = Call(hooks.HookContext)
    hook_summary = Call(hooks.HookSummary)
    plugin_sync = Call(plugins.SyncConversation)
    plugin_context = Call(plugins.LayOutContext)
    plugin_search = Call(plugins.SearchFrom)
    plugin_read = Call(plugins.ReadFrom)
    binding_write = Call(bindings.WriteBinding)
    binding_get = Call(bindings.GetBinding)
    binding_list = Call(bindings.ListBindings)
    binding_locate = Call(bindings.Locate)
    binding_remove = Call(bindings.RemoveBinding)
    record_add = Call(records.AddRecord)
    record_retract = Call(records.RetractRecord)
    record_get = Call(records.GetRecord)
    record_list = Call(records.ListRecords)
    task_update = Call(records.UpdateTask)
    flag_list = Call(records.ListFlags)
    flag_review = Call(records.ReviewFlag)
    thread_set = Call(records.SetThread)
    thread_list = Call(records.ListThreads)
    session_checkpoint = Call(records.SaveCheckpoint)
    session_checkpoints = Call(records.ListCheckpoints)
    session_interrupt = Call(records.Interrupt)
    session_complete = Call(records.Complete)
    session_brief = Call(records.Brief)
    assembly_feedback = Call(records.GiveFeedback)
    assembly_list = Call(records.ListAssemblies)
    delegation_add = Call(records.Delegate)
    delegation_update = Call(records.UpdateDelegation)
    delegation_get = Call(records.GetDelegation)
    delegation_list = Call(records.ListDelegations)
    memory_remember = Call(memory.Remember)
    memory_recall = Call(memory.RecallMemory)
    memory_list = Call(memory.ListMemory)
    memory_forget = Call(memory.Forget)
    memory_notes = Call(memory.ReadNotes)
    session_provenance = Call(sessions.Provenance)
    session_delete = Call(retention.Delete)
    session_undelete = Call(retention.Undelete)
    selection_list = Call(selection.ListSelection)
    selection_apply = Call(selection.ApplySelection)
    trash_list = Call(retention.ListTrash)
    store_purge = Call(retention.Purge)
    store_cleanup = Call(retention.Cleanup)
    store_backup = Call(admin.Backup)
    store_stats = Call(admin.Stats)
    daemon_status = Call(admin.DaemonStatus)
    daemon_metrics = Call(admin.Metrics)
    daemon_version = Call(admin.DaemonVersion)
    daemon_ping = Call(admin.Ping)
    daemon_config = Call(admin.DaemonConfig)
    daemon_reindex = Call(admin.Reindex)
    daemon_stop = Call(admin.Stop)


class SessionCalls:
    """The methods of both kinds of session handle: those that are about one session, without that parameter."""

    context = _of_session(BuildContext)
    rewind = _of_session(sessions.Rewind)
    get = _of_session(sessions.Get)
    describe = _of_session(sessions.Describe)
    timeline = _of_session(sessions.Timeline)
    footprint = _of_session(Footprint)
    log = _of_session(sessions.Log)
    archive = _of_session(sessions.Archive)
    restore = _of_session(sessions.Restore)
    clear = _of_session(sessions.Clear)
    title = _of_session(sessions.Title)
    pin = _of_session(sessions.Pin)
    configure = _of_session(sessions.Configure)
    compact = _of_session(compaction.Compact)
    handover = _of_session(compaction.Handover)
    recall = _of_session(Recall)
    fork = _of_session(sessions.Fork)
    resume = _of_session(agents.Resume)
    plugin_context = _of_session(plugins.LayOutContext)
    plugin_search = _of_session(plugins.SearchFrom)
    plugin_read = _of_session(plugins.ReadFrom)
    record = _of_session(records.AddRecord)
    checkpoint = _of_session(records.SaveCheckpoint)
    checkpoints = _of_session(records.ListCheckpoints)
    interrupt = _of_session(records.Interrupt)
    complete = _of_session(records.Complete)
    brief = _of_session(records.Brief)
    delegate = _of_session(records.Delegate)
    delegations = _of_session(records.ListDelegations)
    provenance = _of_session(sessions.Provenance)
    delete = _of_session(retention.Delete)
    undelete = _of_session(retention.Undelete)
