ARG BASE=docker.io/library/python:3.11-slim-bookworm
FROM ${BASE}

ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PATH=/opt/remora/bin:$PATH PIP_NO_CACHE_DIR=1 PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/var/cache/remora

COPY requirements.lock /src/
RUN python3 -m venv /opt/remora \
 && pip install --no-deps --index-url "$TORCH_INDEX" --constraint /src/requirements.lock torch
COPY . /src/
RUN pip install --constraint /src/requirements.lock /src \
 && useradd --uid 10001 --create-home remora \
 && install -d -o remora -g remora /secrets /var/cache/remora

USER 10001
WORKDIR /home/remora
RUN remora compile

EXPOSE 8080
CMD ["remora", "serve", "--host", "0.0.0.0"]
