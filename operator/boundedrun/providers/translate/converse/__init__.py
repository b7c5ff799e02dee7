"""Bedrock Converse, as a provider's protocol. No client speaks it, so no history passes through."""

from boundedrun.providers.translate.converse.read_answer import ConverseReader
from boundedrun.providers.translate.converse.write_request import write_request
from boundedrun.providers.translate.sides import ProviderSide

# Most of Bedrock's models reject `stopSequences`, and Converse does not say which one matched.
PROVIDER = ProviderSide(write_request, ConverseReader, lambda body, *_: body, takes_stop_sequences=False)
