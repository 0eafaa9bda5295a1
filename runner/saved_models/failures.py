"""Gives the cause of a failed attempt in a sentence. Keras's own errors can run to pages, and end on another matter."""

import re

from runner.domain.observation import Raised
from runner.judge import errors, signatures
from runner.reports.phrases import shortened
from runner.saved_models.attempts import Attempt

_LONGEST_QUOTE = 260
_OUR_ERRORS = ("InputsError", "ConversionError")
_DOING = {
    "start": "starting",
    "code": "running the file of --code",
    "loading": "loading",
}
_LOADING_IN = {"identify": "reading it", "describe": "reading its layers", "rebuild": "building it"}
_GIVE_IT = ". If it is your own, give the file that defines it with --code"
_CAUSES = [
    (re.compile(pattern), sentence)
    for pattern, sentence in (
        (
            r"Could not deserialize class '(?:Functional|Sequential)' because its parent module",
            "this Keras cannot read a model that another major version of Keras saved in this format",
        ),
        (
            r"(?:Unknown layer: |Could not locate class )'?(TFOpLambda|SlicingOpLambda|TensorFlowOpLayer)",
            "the model uses TensorFlow operations as layers ({0}), which Keras 3 no longer has",
        ),
        (
            r"Could not (?:locate function|deserialize) '(?:keras\.\w+\.)?(mse|mae|mape|msle|kld|bce)'",
            "this Keras cannot find '{0}', a loss or metric that the model was compiled with",
        ),
        (
            r"(?:Unknown (?:layer|object): ?|Could not (?:locate|deserialize) class "
            r"|Cannot deserialize object of type )['`]?([\w>.]*\w)",
            f"it needs the class {{0}}, which this Keras cannot find{_GIVE_IT}",
        ),
        (
            r"(?:Unknown (?:[\w ]*function|metric|optimizer|initializer|regularizer|constraint): ?"
            r"|Could not locate function |Could not interpret \w+ (?:function )?identifier: )'?([\w>.]*\w)",
            f"it needs '{{0}}', which this Keras cannot find{_GIVE_IT}",
        ),
        (
            r"deserialization of a (?:`?Lambda|`lambda)",
            "it has a Lambda layer, whose code `load_model` refuses to run by default",
        ),
        (
            r"bad marshal data|unknown opcode|EOF read where|marshal data too short",
            "a Lambda layer holds the bytecode of another Python. Name the one that saved it with --pin python==3.N",
        ),
        (
            r"(?s)(?:Lambda|lambda).*name '(\w+)' is not defined",
            "a Lambda layer uses '{0}' from the script that saved it. Give a file that defines it with --code",
        ),
        (
            r"could not automatically infer the (?:shape of the Lambda|output shape)",
            "Keras 3 cannot work out the shape of a layer's output, as for a Lambda with no `output_shape`",
        ),
        (
            r"Unrecognized keyword arguments passed to (\w+): \{'(\w+)'",
            "its {0} layer has the argument `{1}`, which this Keras does not know",
        ),
        (
            r"Argument\(s\) not recognized: \{'(\w+)'",
            "its optimizer has the argument `{0}`, which this Keras does not know",
        ),
        (
            r"(\w+)\.__init__\(\) got an unexpected keyword argument '(\w+)'",
            "its {0} has the argument `{1}`, which this Keras does not know",
        ),
        (
            r"(?:Keyword argument not understood:', '|Unrecognized keyword arguments: \[')(\w+)",
            "a layer has the argument `{0}`, which this Keras does not know",
        ),
        (
            r"(?s)'BatchNormalization'.*(?:not 'list'|list indices)|int\(\) argument must be.*not 'list'",
            "a layer's `axis` is a list, as Keras 2 saved it for BatchNormalization, and Keras 3 takes one number",
        ),
        (
            r"cannot contain character `/`.*name=([^\s]+)",
            "the name {0} has a slash, which Keras 3 does not allow",
        ),
        (
            r"Layer '([^']+)' expected (\d+) variables, but received (\d+)",
            "this Keras looks for {1} weights of the layer '{0}' in the archive, and finds {2}",
        ),
        (
            r"Invalid input shape for input .*Expected shape (\(None, None[^)]*\)), but input has incompatible",
            "this Keras expects inputs of the shape {0}, which the reference did not",
        ),
        (
            r"(?s)unsupported operations when trying to compile.*?No registered '(\w+)' OpKernel",
            "XLA cannot compile its operation {0}",
        ),
        (
            r"Op type not registered '(\w+)'",
            "it uses the operation {0}, which this release does not have",
        ),
        (
            r"NodeDef mentions attr '(\w+)' not in Op<name=(\w+)",
            "it gives the operation {1} the attribute `{0}`, which this release does not have",
        ),
        (
            r"builtin opcode '(\w+)' version '(\d+)'",
            "it uses version {1} of the operation {0}, which this release's interpreter does not have",
        ),
        (
            r"unresolved custom op: ([\w-]+)",
            "it uses the custom operation {0}, which the interpreter does not have",
        ),
        (
            r"Select TensorFlow op\(s\)|Flex delegate",
            "it uses TensorFlow's own operations (Flex), which this release's interpreter does not have",
        ),
        (
            r"Checksum does not match|Read (?:less|fewer) bytes than requested|not an sstable|corrupted compressed",
            "its variables are damaged or cut short",
        ),
        (
            r"not a valid Flatbuffer|Cannot parse file|Error parsing message",
            "the file is damaged or cut short",
        ),
        (
            r"accessible `.keras` zip file",
            "it is an HDF5 file with the ending .keras, which this Keras takes for a zip archive. Rename it to .h5",
        ),
        (
            r"File format not supported",
            "Keras 3 goes by a file's ending, which must be .keras, .h5 or .hdf5",
        ),
        (
            r"file signature not found|SavedModel file does not exist at: \S+keras",
            "this release reads only HDF5 and SavedModel, and not a .keras archive",
        ),
    )
]


def why_it_failed(attempt: Attempt, *, loads_elsewhere: bool = False) -> str:
    """A clause with no full stop, such as "loading fails: it needs the class Gate".

    A model that loads elsewhere lacks no code of the user's.
    """
    seen, doing = attempt.observation, _DOING.get(attempt.report.stage, "predicting")
    if attempt.job.task != "predict" and attempt.report.stage == "loading":
        doing = _LOADING_IN[attempt.job.task]
    if seen.fault:
        return seen.fault.rstrip(".")
    if seen.timed_out:
        return f"{doing} hangs: it was stopped after {attempt.timeout:g} seconds"
    if not seen.exceptions:
        return f"{doing} ends the process with {signatures.quote(seen) or 'no answer'}"
    if seen.exceptions[0].name == "LayerError":
        return f"{doing} fails at {seen.exceptions[0].message}: {_cause(seen.exceptions[1:])}"
    return f"{doing} fails: {_cause(seen.exceptions)}".removesuffix(
        _GIVE_IT if loads_elsewhere else ""
    )


def _cause(chain: tuple[Raised, ...]) -> str:
    if chain[0].name in _OUR_ERRORS:
        return chain[0].message
    text = "\n".join(errors.folded(link.message) for link in reversed(chain))
    for pattern, sentence in _CAUSES:
        if found := pattern.search(text):
            return sentence.format(*(shortened(group, 80) for group in found.groups()))
    if chain[0].name == "ModuleNotFoundError":
        return f"{chain[0].message}. Add its package with --with"
    link = errors.innermost(chain[0])
    # Keras puts the whole configuration before the error that it met, at each level of the model.
    outer, _, inner = link.message.rpartition("Exception encountered: ")
    layers = re.findall(r"deserializing class '(\w+)'", outer)
    quoted = shortened(errors.essence(inner), _LONGEST_QUOTE).rstrip(".")
    return f"in a {layers[-1]}, {quoted}" if layers else f"{link.name}: {quoted}"
