FROM python:3.11-slim

COPY pyproject.toml constraints.txt README.md /src/
COPY autopu_optuna /src/autopu_optuna
WORKDIR /src
RUN pip install --no-cache-dir -c constraints.txt .

# Kernels are compiled now, so that a new worker starts at once on this type of CPU. The cache
# is open to all, because `docker compose run --user` brings a user of its own.
ENV NUMBA_CACHE_DIR=/var/cache/autopu
WORKDIR /data
RUN python -c "from autopu_optuna.service.jobs import warm_up; warm_up(0)" \
    && chmod -R a+rwX "$NUMBA_CACHE_DIR" \
    && useradd --uid 10001 --create-home autopu \
    && chown autopu /data

USER autopu
ENTRYPOINT ["autopu"]
CMD ["--help"]
