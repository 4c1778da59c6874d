# From the repository's root: docker build -f deploy/Dockerfile -t eigenstream .
FROM python:3.14-slim AS build
ENV PIP_NO_CACHE_DIR=1
RUN python -m venv /opt/eigenstream
# The CPU build comes first, or pip would fetch several gigabytes of CUDA.
RUN /opt/eigenstream/bin/pip install --index-url https://download.pytorch.org/whl/cpu "torch>=2.13,<2.14"
COPY . /source
RUN /opt/eigenstream/bin/pip install /source

FROM python:3.14-slim
RUN useradd --uid 10001 --no-create-home eigenstream && install -d -o eigenstream -m 700 /data
COPY --from=build /opt/eigenstream /opt/eigenstream
# Off loopback the service does not start without a token.
ENV PATH=/opt/eigenstream/bin:$PATH EIGENSTREAM_HOST=0.0.0.0 EIGENSTREAM_DATA=/data NUMBA_CACHE_DIR=/tmp/numba
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["eigenstream"]
CMD ["up"]
