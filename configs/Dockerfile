# From the root of the repository: docker build --file configs/Dockerfile --tag daskfe:0.1.0 .
FROM python:3.14-slim
COPY pyproject.toml README.md /source/
COPY daskfe /source/daskfe
RUN pip install --no-cache-dir "/source[s3,anndata,netcdf]" && useradd --create-home --uid 1000 daskfe
USER 1000
WORKDIR /home/daskfe
CMD ["daskfe", "--help"]
