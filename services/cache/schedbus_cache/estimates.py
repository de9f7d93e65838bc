"""`query.estimate`."""

from schedbus.model.estimates import Estimate, EstimateQuery
from schedbus.scheduling.solve.estimate import estimate
from schedbus_cache.solving import Solver


class Estimator:
    def __init__(self, solver: Solver) -> None:
        self._solver = solver

    async def answer(self, query: EstimateQuery) -> Estimate:
        """The result may be shared with other callers, so leave it as it is."""
        return await self._solver.solve(estimate, query)
