FROM python:3.11-slim-bookworm

# LightGBM needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/apcp/bin:$PATH PIP_NO_CACHE_DIR=1 APCP_HOME=/var/lib/apcp
WORKDIR /usr/src/apcp

# The index that PyTorch's installation page gives for CPU. The +cpu refuses a CUDA build.
ARG TORCH_INDEX
COPY constraints.txt .
RUN python -m venv /opt/apcp \
    && pip install --constraint constraints.txt ${TORCH_INDEX:+--extra-index-url "$TORCH_INDEX"} "$(grep '^torch==' constraints.txt)+cpu"

COPY . .
RUN pip install --constraint constraints.txt '.[celery]'

RUN useradd --uid 50000 --create-home apcp && install -d -o apcp -m 700 "$APCP_HOME"
USER apcp
WORKDIR $APCP_HOME
CMD ["apcp", "--help"]
