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

from ..protocol.methods import admin as admin_methods
from ..protocol.methods import agents as agents_methods
from ..protocol.methods import bindings as bindings_methods
from ..protocol.methods import compaction as compaction_methods
from ..protocol.methods import context as context_methods
from ..protocol.methods import imports as imports_methods
from ..protocol.methods import memory as memory_methods
from ..protocol.methods import records as records_methods
from ..protocol.methods import retention as retention_methods
from ..protocol.methods import search as search_methods
from ..protocol.methods import sessions as sessions_methods
from ..protocol.methods.declaration import Params
from ..protocol.methods.registry import METHODS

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
    """Marks a class whose calls return their results."""


class Awaits:
    """Marks a class whose calls are awaited."""


class _Caller(Protocol):
    def call(self, method: str, /, **params: Any) -> Any: ...


def description_in(hint: Any) -> str:
    own = [one.description for one in getattr(hint, "__metadata__", ()) if isinstance(one, Meta) and one.description]
    return own[-1] if own else "".join(description_in(inner) for inner in get_args(hint))


def _function(declared: Any, skipped: int, is_async: bool) -> Callable[..., Any]:
    method = next(method for method in METHODS.values() if method.params is declared)
    plain, annotated = get_type_hints(declared), get_type_hints(declared, include_extras=True)
    parameters = [one.replace(annotation=plain[one.name]) for one in inspect.signature(declared).parameters.values()][
        skipped:
    ]
    signature = inspect.Signature(parameters)

    def blocking(self: _Caller, *args: Any, **kwargs: Any) -> Any:
        return self.call(method.name, **signature.bind(*args, **kwargs).arguments)

    async def awaited(self: _Caller, *args: Any, **kwargs: Any) -> Any:
        return await blocking(self, *args, **kwargs)

    function: Any = awaited if is_async else blocking
    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    function.__signature__ = inspect.Signature([own, *parameters], return_annotation=method.returns)
    described = "".join(f"\n    {one.name}: {description_in(annotated[one.name])}" for one in parameters)
    function.__doc__ = (
        f"{inspect.getdoc(declared)}\n" + f"\nArgs:{described}\n" * bool(parameters) + f"\nReturns {method.result}."
    )
    return function


class Call(Generic[P, R]):
    def __init__(self, declared: Callable[P, Params[R]], skipped: int = 0) -> None:
        self.declared = declared
        self._functions = [_function(declared, skipped, is_async) for is_async in (False, True)]

    def __set_name__(self, owner: type, name: str) -> None:
        for function in self._functions:
            function.__name__ = function.__qualname__ = name

    @overload
    def __get__(self, instance: Blocks, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, instance: Awaits, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __get__(self, instance: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, instance: object, owner: type) -> Any:
        return self._functions[issubclass(owner, Awaits)].__get__(instance, owner)


def _of_session(declared: Callable[Concatenate[str, P], Params[R]]) -> Call[P, R]:
    any_declared: Any = declared
    return Call[P, R](any_declared, skipped=1)


class ClientCalls:
    """Every method that needs no connection of its own, with an underscore for its dot."""

    session_append = Call(sessions_methods.Append)
    session_rewind = Call(sessions_methods.Rewind)
    session_get = Call(sessions_methods.Get)
    session_describe = Call(sessions_methods.Describe)
    session_timeline = Call(sessions_methods.Timeline)
    session_resolve = Call(sessions_methods.Resolve)
    session_list = Call(sessions_methods.List)
    session_read = Call(sessions_methods.Read)
    session_log = Call(sessions_methods.Log)
    session_archive = Call(sessions_methods.Archive)
    session_restore = Call(sessions_methods.Restore)
    session_clear = Call(sessions_methods.Clear)
    session_title = Call(sessions_methods.Title)
    session_pin = Call(sessions_methods.Pin)
    session_configure = Call(sessions_methods.Configure)
    session_compact = Call(compaction_methods.Compact)
    session_recall = Call(search_methods.Recall)
    session_import = Call(imports_methods.Import)
    session_fork = Call(sessions_methods.Fork)
    session_resume = Call(agents_methods.Resume)
    context_build = Call(context_methods.BuildContext)
    search = Call(search_methods.Search)
    follow_add = Call(agents_methods.Follow)
    follow_remove = Call(agents_methods.Unfollow)
    follow_list = Call(agents_methods.ListFollowed)
    binding_write = Call(bindings_methods.WriteBinding)
    binding_get = Call(bindings_methods.GetBinding)
    binding_list = Call(bindings_methods.ListBindings)
    binding_locate = Call(bindings_methods.Locate)
    binding_remove = Call(bindings_methods.RemoveBinding)
    record_add = Call(records_methods.AddRecord)
    record_get = Call(records_methods.GetRecord)
    record_list = Call(records_methods.ListRecords)
    task_update = Call(records_methods.UpdateTask)
    flag_list = Call(records_methods.ListFlags)
    flag_review = Call(records_methods.ReviewFlag)
    thread_set = Call(records_methods.SetThread)
    thread_list = Call(records_methods.ListThreads)
    session_checkpoint = Call(records_methods.SaveCheckpoint)
    session_checkpoints = Call(records_methods.ListCheckpoints)
    session_interrupt = Call(records_methods.Interrupt)
    session_complete = Call(records_methods.Complete)
    session_brief = Call(records_methods.Brief)
    assembly_feedback = Call(records_methods.GiveFeedback)
    assembly_list = Call(records_methods.ListAssemblies)
    delegation_add = Call(records_methods.Delegate)
    delegation_update = Call(records_methods.UpdateDelegation)
    delegation_list = Call(records_methods.ListDelegations)
    memory_remember = Call(memory_methods.Remember)
    memory_recall = Call(memory_methods.RecallMemory)
    memory_list = Call(memory_methods.ListMemory)
    memory_forget = Call(memory_methods.Forget)
    memory_notes = Call(memory_methods.ReadNotes)
    session_provenance = Call(sessions_methods.Provenance)
    session_delete = Call(retention_methods.Delete)
    session_undelete = Call(retention_methods.Undelete)
    trash_list = Call(retention_methods.ListTrash)
    store_purge = Call(retention_methods.Purge)
    store_cleanup = Call(retention_methods.Cleanup)
    store_backup = Call(admin_methods.Backup)
    store_stats = Call(admin_methods.Stats)
    daemon_status = Call(admin_methods.DaemonStatus)
    daemon_config = Call(admin_methods.DaemonConfig)
    daemon_reindex = Call(admin_methods.Reindex)
    daemon_stop = Call(admin_methods.Stop)


class SessionCalls:
    """The methods that are about one session, without that parameter."""

    context = _of_session(context_methods.BuildContext)
    rewind = _of_session(sessions_methods.Rewind)
    get = _of_session(sessions_methods.Get)
    describe = _of_session(sessions_methods.Describe)
    timeline = _of_session(sessions_methods.Timeline)
    log = _of_session(sessions_methods.Log)
    archive = _of_session(sessions_methods.Archive)
    restore = _of_session(sessions_methods.Restore)
    clear = _of_session(sessions_methods.Clear)
    title = _of_session(sessions_methods.Title)
    pin = _of_session(sessions_methods.Pin)
    configure = _of_session(sessions_methods.Configure)
    compact = _of_session(compaction_methods.Compact)
    recall = _of_session(search_methods.Recall)
    fork = _of_session(sessions_methods.Fork)
    resume = _of_session(agents_methods.Resume)
    record = _of_session(records_methods.AddRecord)
    checkpoint = _of_session(records_methods.SaveCheckpoint)
    checkpoints = _of_session(records_methods.ListCheckpoints)
    interrupt = _of_session(records_methods.Interrupt)
    complete = _of_session(records_methods.Complete)
    brief = _of_session(records_methods.Brief)
    delegate = _of_session(records_methods.Delegate)
    delegations = _of_session(records_methods.ListDelegations)
    provenance = _of_session(sessions_methods.Provenance)
    delete = _of_session(retention_methods.Delete)
    undelete = _of_session(retention_methods.Undelete)
