# From the checkout's root:  docker build -f deploy/Dockerfile -t platewise:0.1.0 .

# Tracing the models needs torch, and no GPU. Only this stage has it.
FROM python:3.12-slim-bookworm AS export
COPY . /source
RUN pip install --no-cache-dir '/source[export]' \
 && pip wheel --no-cache-dir --no-deps --wheel-dir /wheel /source
# Arguments of `platewise export`, such as "--model all" or "--profile /source/profiles/canteen.json".
ARG EXPORT_ARGS=""
RUN platewise export --target tensorrt --no-engines --out /export ${EXPORT_ARGS} \
 && chmod -R a+rX /export

FROM nvcr.io/nvidia/tritonserver:26.09-py3
# An engine loads only in the TensorRT that built it, so the builder is pinned to the image's own.
# NumPy stays at the version that the image's Python backend came with.
RUN --mount=from=export,source=/wheel,target=/wheel \
    pip install --no-cache-dir --break-system-packages \
        "$(ls /wheel/*.whl)[tensorrt]" \
        "tensorrt==${TRT_VERSION%%+*}" \
        "numpy==$(python3 -c 'import numpy; print(numpy.__version__)')" \
 && rm -rf /opt/tritonserver/backends/pytorch \
 && ! python3 -c 'import torch' 2>/dev/null \
 && useradd --uid 10001 --no-create-home --home-dir /tmp platewise \
 && install -d -o platewise -g platewise /engines
COPY --from=export /export /export
COPY --chmod=755 deploy/entrypoint.sh /usr/local/bin/platewise-entrypoint

USER 10001
ENV HOME=/tmp PLATEWISE_TRITONSERVER=/opt/tritonserver/bin/tritonserver
VOLUME /engines
EXPOSE 8000 8001 8002
HEALTHCHECK --start-period=30m --interval=15s --timeout=5s \
    CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8000/v2/health/live"]
# NVIDIA's entry point comes first: it lets the image's CUDA run on an older driver.
ENTRYPOINT ["/opt/nvidia/nvidia_entrypoint.sh", "platewise-entrypoint"]
