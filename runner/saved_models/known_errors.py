"""The errors that Keras and TensorFlow are known to raise for a saved model, with their causes."""

from typing import NamedTuple


class KnownError(NamedTuple):
    pattern: str
    """A regular expression, which is searched for in the messages of the whole chain of errors."""
    cause: str
    """A clause. Its numbered fields take the pattern's groups."""
    may_be_own_code: bool = False
    """Whether what is missing may be the user's own class or function."""


# The first that matches wins, so the special ones come before the general.
KNOWN_ERRORS = (
    # Classes and functions that Keras cannot find. Its versions word these in many ways.
    KnownError(
        r"Could not deserialize class '(?:Functional|Sequential)' because its parent module",
        "this Keras cannot read a model that another major version of Keras saved in this format",
    ),
    KnownError(
        r"(?:Unknown layer: |Could not locate class )"
        r"'?(TFOpLambda|SlicingOpLambda|TensorFlowOpLayer)",
        "the model uses TensorFlow operations as layers ({0}), which Keras 3 no longer has",
    ),
    KnownError(
        r"Could not (?:locate function|deserialize) "
        r"'(?:keras\.\w+\.)?(mse|mae|mape|msle|kld|bce)'",
        "this Keras cannot find '{0}', a loss or metric that the model was compiled with",
    ),
    KnownError(
        r"(?:Unknown (?:layer|object): ?|Could not (?:locate|deserialize) class "
        r"|Cannot deserialize object of type )['`]?([\w>.]*\w)",
        "it needs the class {0}, which this Keras cannot find",
        may_be_own_code=True,
    ),
    KnownError(
        r"(?:Unknown (?:[\w ]*function|metric|optimizer|initializer|regularizer|constraint): ?"
        r"|Could not locate function |Could not interpret \w+ (?:function )?identifier: )"
        r"'?([\w>.]*\w)",
        "it needs '{0}', which this Keras cannot find",
        may_be_own_code=True,
    ),
    # Lambda layers.
    KnownError(
        r"deserialization of a (?:`?Lambda|`lambda)",
        "it has a Lambda layer, whose code `load_model` refuses to run by default",
    ),
    KnownError(
        r"bad marshal data|unknown opcode|EOF read where|marshal data too short",
        "a Lambda layer holds the bytecode of another Python. Name the one that saved it with "
        "--pin python==3.N",
    ),
    KnownError(
        r"(?s)(?:Lambda|lambda).*name '(\w+)' is not defined",
        "a Lambda layer uses '{0}' from the script that saved it. Give a file that defines it "
        "with --code",
    ),
    KnownError(
        r"could not automatically infer the (?:shape of the Lambda|output shape)",
        "Keras 3 cannot work out the shape of a layer's output, as for a Lambda with no "
        "`output_shape`",
    ),
    # What one version of Keras saves, and another does not accept.
    KnownError(
        r"Unrecognized keyword arguments passed to (\w+): \{'(\w+)'",
        "its {0} layer has the argument `{1}`, which this Keras does not know",
    ),
    KnownError(
        r"Argument\(s\) not recognized: \{'(\w+)'",
        "its optimizer has the argument `{0}`, which this Keras does not know",
    ),
    KnownError(
        r"(\w+)\.__init__\(\) got an unexpected keyword argument '(\w+)'",
        "its {0} has the argument `{1}`, which this Keras does not know",
    ),
    KnownError(
        r"(?:Keyword argument not understood:', '|Unrecognized keyword arguments: \[')(\w+)",
        "a layer has the argument `{0}`, which this Keras does not know",
    ),
    KnownError(
        r"(?s)'BatchNormalization'.*(?:not 'list'|list indices)"
        r"|int\(\) argument must be.*not 'list'",
        "a layer's `axis` is a list, as Keras 2 saved it for BatchNormalization, and Keras 3 "
        "takes one number",
    ),
    KnownError(
        r"cannot contain character `/`.*name=([^\s]+)",
        "the name {0} has a slash, which Keras 3 does not allow",
    ),
    KnownError(
        r"Layer '([^']+)' expected (\d+) variables, but received (\d+)",
        "this Keras looks for {1} weights of the layer '{0}' in the archive, and finds {2}",
    ),
    KnownError(
        r"Invalid input shape for input .*Expected shape (\(None, None[^)]*\)), but input has "
        r"incompatible",
        "this Keras expects inputs of the shape {0}, which the reference did not",
    ),
    # Graphs: SavedModels, XLA and TFLite.
    KnownError(
        r"(?s)unsupported operations when trying to compile.*?No registered '(\w+)' OpKernel",
        "XLA cannot compile its operation {0}",
    ),
    KnownError(
        r"Op type not registered '(\w+)'",
        "it uses the operation {0}, which this release does not have",
    ),
    KnownError(
        r"NodeDef mentions attr '(\w+)' not in Op<name=(\w+)",
        "it gives the operation {1} the attribute `{0}`, which this release does not have",
    ),
    KnownError(
        r"builtin opcode '(\w+)' version '(\d+)'",
        "it uses version {1} of the operation {0}, which this release's interpreter does not have",
    ),
    KnownError(
        r"unresolved custom op: ([\w-]+)",
        "it uses the custom operation {0}, which the interpreter does not have",
    ),
    KnownError(
        r"Select TensorFlow op\(s\)|Flex delegate",
        "it uses TensorFlow's own operations (Flex), which this release's interpreter does not "
        "have",
    ),
    # The file itself.
    KnownError(
        r"Checksum does not match|Read (?:less|fewer) bytes than requested|not an sstable"
        r"|corrupted compressed",
        "its variables are damaged or cut short",
    ),
    KnownError(
        r"not a valid Flatbuffer|Cannot parse file|Error parsing message",
        "the file is damaged or cut short",
    ),
    KnownError(
        r"accessible `.keras` zip file",
        "it is an HDF5 file with the ending .keras, which this Keras takes for a zip archive. "
        "Rename it to .h5",
    ),
    KnownError(
        r"File format not supported",
        "Keras 3 goes by a file's ending, which must be .keras, .h5 or .hdf5",
    ),
    KnownError(
        r"file signature not found|SavedModel file does not exist at: \S+keras",
        "this release reads only HDF5 and SavedModel, and not a .keras archive",
    ),
)
