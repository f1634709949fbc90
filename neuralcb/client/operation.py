"""Makes a plan a method that blocks on `Client` and is awaited on `AsyncClient`, with the right type on each."""

import functools
from collections.abc import Callable, Coroutine
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, overload

import httpx

from neuralcb.client.connection import Connection
from neuralcb.client.steps import Plan, Result, carry_out, carry_out_async

Arguments = ParamSpec("Arguments")


class Connected:
    _connection: Connection


class Blocking:
    _http: httpx.Client


class Awaiting:
    _http: httpx.AsyncClient


class Operation(Generic[Arguments, Result]):
    def __init__(self, plan: Callable[Concatenate[Any, Arguments], Plan[Result]]) -> None:
        @functools.wraps(plan)
        def blocking(client: Blocking, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            return carry_out(plan(client, *args, **kwargs), client._http)

        @functools.wraps(plan)
        async def awaited(client: Awaiting, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            return await carry_out_async(plan(client, *args, **kwargs), client._http)

        self._blocking, self._awaited = blocking, awaited

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[Arguments, Result]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[Arguments, Coroutine[Any, Any, Result]]: ...
    @overload
    def __get__(self, client: None, owner: type) -> Callable[..., Any]: ...
    def __get__(self, client: object, owner: type) -> Any:
        function = self._awaited if issubclass(owner, Awaiting) else self._blocking
        return function if client is None else MethodType(function, client)
