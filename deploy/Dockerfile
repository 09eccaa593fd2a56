# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.12.11-slim-bookworm AS build
COPY pyproject.toml requirements.lock README.md /source/
COPY ground /source/ground
COPY api /source/api
COPY crawlers /source/crawlers
RUN python -m venv /opt/ground \
    && /opt/ground/bin/pip install --no-cache-dir --constraint /source/requirements.lock "/source[all]"

FROM python:3.12.11-slim-bookworm
COPY --from=build /opt/ground /opt/ground
ENV PATH=/opt/ground/bin:$PATH GROUND_CATALOG=/etc/ground/ground.toml
RUN useradd --create-home --uid 10001 ground
USER 10001
EXPOSE 8080
ENTRYPOINT ["ground"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8080"]
