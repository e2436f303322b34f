"""Work on more than one machine, through joblib's Dask backend."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import parallel_config

from .exceptions import InputError


@contextmanager
def use_cluster(address: str, *, timeout: float = 10) -> Iterator[Any]:
    """Run all parallel work within the block on a Dask cluster, and survive the loss of a worker.

    This is `joblib.parallel_config("dask")` but for one thing. joblib leaves the only copy of a
    large argument, such as a search's `X`, on one worker, and the search fails if that worker
    stops. Here the scheduler keeps a copy. The workers must see the files under the same paths.

    Parameters
    ----------
    address : str
        The address of a running scheduler.
    timeout : float, default=10
        How many seconds to wait for the scheduler, and then for its first worker.

    Yields
    ------
    distributed.Client
    """
    if not (isinstance(address, str) and address):
        raise InputError(f"address must be that of a Dask scheduler; got {address!r}.")
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A cluster needs Dask: install sklearn-aam's 'dask' extra.") from None

    class KeepingClient(Client):
        async def scatter(self, data: Any, **options: Any) -> Any:  # type: ignore[override]
            # Unlike scattered data, a task's result can be made again.
            return self.submit(lambda: data, pure=False)

    try:
        client = KeepingClient(address, timeout=timeout)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from error
    with client, parallel_config("dask", client=client, wait_for_workers_timeout=timeout):
        yield client
